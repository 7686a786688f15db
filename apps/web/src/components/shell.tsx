import type { Caller } from '@laketender/contracts/tokens';
import {
  Activity,
  ArrowDownToLine,
  BookOpen,
  Camera,
  Database,
  Eye,
  LogOut,
  Plus,
  Server,
  Shield,
  SlidersHorizontal,
  Terminal,
  Workflow,
  Zap,
} from 'lucide-react';
import { useEffect, type ReactNode } from 'react';
import { Link, useLocation } from 'react-router';
import { useLiveUpdates } from '../api/live.ts';
import { signOutEverywhere } from '../api/sign-in.ts';
import logo from '../logo.svg';
import { ThemeToggle } from './theme-toggle.tsx';

const SECTIONS = [
  { to: '/', label: 'Fleet', Icon: Database },
  { to: '/jobs', label: 'Jobs', Icon: Activity },
  { to: '/pools', label: 'Pools', Icon: Server },
  { to: '/profiles', label: 'Profiles', Icon: SlidersHorizontal },
  { to: '/add', label: 'Add tables', Icon: Plus, roles: ['operator', 'admin'] },
  { to: '/ingestions', label: 'Ingestions', Icon: ArrowDownToLine, beginsGroup: true },
  { to: '/pipelines', label: 'Pipelines', Icon: Workflow },
  { to: '/sql', label: 'SQL', Icon: Terminal, beginsGroup: true },
  { to: '/projections', label: 'Projections', Icon: Zap },
  { to: '/snapshots', label: 'Snapshots', Icon: Camera },
  { to: '/views', label: 'Views', Icon: Eye, roles: ['admin'] },
  { to: '/admin', label: 'Admin', Icon: Shield, beginsGroup: true },
];

export function Shell({ caller, children }: { caller: Caller | undefined; children: ReactNode }): ReactNode {
  const { pathname } = useLocation();
  useEffect(() => {
    scrollTo(0, 0);
  }, [pathname]);
  const section = `/${pathname.split('/')[1]}`.replace('/tables', '/');
  const offered = SECTIONS.filter(({ to, roles }) =>
    caller?.role === 'reader' ? to === '/sql' : (roles?.includes(caller?.role ?? '') ?? true),
  );
  return (
    <div className="shell">
      <header className="side-bar">
        <button className="button skip" onClick={() => document.querySelector('main')?.focus()}>
          Skip to the content
        </button>
        <Link to="/" className="brand">
          <img src={logo} alt="" width={24} height={24} /> Laketender
        </Link>
        <nav className="tabs" aria-label="Main">
          {offered.map(({ to, label, Icon, beginsGroup }) => (
            <Link
              key={to}
              to={to}
              className={beginsGroup ? 'begins-group' : undefined}
              aria-current={to === section && 'page'}
            >
              <Icon size={16} /> {label}
            </Link>
          ))}
          <a href="/api/docs">
            <BookOpen size={16} /> API
          </a>
        </nav>
        <Account caller={caller} />
      </header>
      <main className="page" tabIndex={-1}>
        {children}
      </main>
    </div>
  );
}

function Account({ caller }: { caller: Caller | undefined }) {
  return (
    <div className="account">
      <div>
        {caller && (
          <span className="wide-only">
            <bdi>{caller.name}</bdi>
            {caller.name !== caller.role && ` · ${caller.role}`}
          </span>
        )}
        {caller && caller.role !== 'reader' && <Liveness />}
      </div>
      <ThemeToggle />
      <button
        className="icon-button"
        aria-label="Sign out"
        title="Sign out"
        onClick={() => void signOutEverywhere()}
      >
        <LogOut size={16} />
      </button>
    </div>
  );
}

function Liveness() {
  const isLive = useLiveUpdates();
  return (
    <small className="muted" title="Whether the server's events reach this page">
      <span className={`dot ${isLive ? 'good' : 'warn'}`} /> {isLive ? 'Live' : 'Connecting'}
    </small>
  );
}

interface HeadingProps {
  title: string;
  parent?: { to: string; label: string };
  /** Shown beside the title. */
  badges?: ReactNode;
  subtitle?: ReactNode;
  actions?: ReactNode;
}

export function PageHeading({ title, parent, badges, subtitle, actions }: HeadingProps): ReactNode {
  return (
    <div className="page-heading">
      <title>{`${title} · Laketender`}</title>
      <div>
        {parent && (
          <Link to={parent.to} className="crumb">
            ← <bdi>{parent.label}</bdi>
          </Link>
        )}
        <div className="row">
          <h1>
            <bdi>{title}</bdi>
          </h1>
          {badges}
        </div>
        {subtitle && <p className="muted">{subtitle}</p>}
      </div>
      <div className="row">{actions}</div>
    </div>
  );
}
