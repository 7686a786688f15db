import type { Caller } from '@laketender/contracts';
import { LogOut } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, useLocation } from 'react-router';
import { signOutEverywhere } from '../api/sign-in.ts';
import logo from '../logo.svg';
import { ThemeToggle } from './theme-toggle.tsx';

export function Shell({ caller, children }: { caller: Caller | undefined; children: ReactNode }): ReactNode {
  const inJobs = useLocation().pathname.startsWith('/jobs');
  return (
    <>
      <header className="top-bar">
        <Link to="/" className="brand" aria-label="Laketender">
          <img src={logo} alt="" width={24} height={24} />
          <span className="wide-only">Laketender</span>
        </Link>
        <nav className="tabs" aria-label="Main">
          <Link to="/" aria-current={!inJobs && 'page'}>
            Tables
          </Link>
          <Link to="/jobs" aria-current={inJobs && 'page'}>
            Jobs
          </Link>
          <a href="/api/docs">API</a>
        </nav>
        {caller && (
          <span className="muted wide-only">
            <bdi>{caller.name}</bdi>
            {caller.name !== caller.role && ` · ${caller.role}`}
          </span>
        )}
        <ThemeToggle />
        <button
          className="icon-button"
          aria-label="Sign out"
          title="Sign out"
          onClick={() => void signOutEverywhere()}
        >
          <LogOut size={16} />
        </button>
      </header>
      <main className="page">{children}</main>
    </>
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
