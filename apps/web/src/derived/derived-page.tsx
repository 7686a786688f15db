import type { Derived, Refresh } from '@laketender/contracts/derived';
import { sqlName } from '@laketender/contracts/sql';
import { useState, type ReactNode } from 'react';
import { Link, useNavigate, useParams } from 'react-router';
import { useCanOperate } from '../api/caller.ts';
import { useChange } from '../api/change.ts';
import {
  deleteDerived,
  requestRefresh,
  setPaused,
  usePageOfRefreshes,
  usePipeline,
  useProjection,
  type DerivedKind,
} from '../api/derived.ts';
import { CopyBlock } from '../components/copy-block.tsx';
import { CursorGrid, useCursor } from '../components/cursor-grid.tsx';
import { Confirm } from '../components/dialog.tsx';
import { Badge, Failure, Loaded, Notice } from '../components/feedback.tsx';
import { Figure, RelativeTime } from '../components/figures.tsx';
import type { Column } from '../components/grid.tsx';
import { Section } from '../components/section.tsx';
import { PageHeading } from '../components/shell.tsx';
import { formatBytes, formatCount, formatDuration } from '../format.ts';
import { consoleAddress } from '../sql/console-address.ts';
import { ProjectionForm, StepForm } from './forms.tsx';
import { DerivedState, describeHitRate, describeLag } from './labels.tsx';
import { Lineage } from './lineage.tsx';

const KINDS = {
  pipeline: { title: 'Pipelines', noun: 'step', loss: 'Its table stays, and is no longer refreshed.' },
  projection: {
    title: 'Projections',
    noun: 'projection',
    loss: 'Its table and files go with it. Queries go to the source again.',
  },
};
const TONES = { incremental: 'good', full: 'info', failed: 'bad' } as const;
const REFRESHES: Column<Refresh>[] = [
  { title: 'When', cell: ({ at }) => <RelativeTime iso={at} /> },
  {
    title: 'Refresh',
    cell: ({ mode, reason }) => (
      <span className="prose">
        <Badge tone={TONES[mode]}>{mode}</Badge> {reason}
      </span>
    ),
  },
  { title: 'Upserted', numeric: true, cell: ({ upserted }) => formatCount(upserted) },
  { title: 'Deleted', numeric: true, cell: ({ deleted }) => formatCount(deleted) },
  { title: 'Read', numeric: true, cell: ({ bytesRead }) => formatBytes(bytesRead) },
  { title: 'Took', numeric: true, cell: ({ mode, wallMs }) => mode !== 'failed' && formatDuration(wallMs) },
];

export function PipelinePage(): ReactNode {
  return (
    <Loaded query={usePipeline(useParams().id ?? '')}>
      {(step) => (
        <Details
          kind="pipeline"
          derived={step}
          form={(onClose) => <StepForm given={step} onClose={onClose} />}
        >
          <Figure label="Key" value={<bdi>{step.key.join(', ')}</bdi>} />
          <Figure label="Gate" value={step.gated ? 'Quality checks' : 'None'} />
        </Details>
      )}
    </Loaded>
  );
}

export function ProjectionPage(): ReactNode {
  return (
    <Loaded query={useProjection(useParams().id ?? '')}>
      {(each) => (
        <Details
          kind="projection"
          derived={each}
          form={(onClose) => <ProjectionForm given={each} onClose={onClose} />}
        >
          <Figure label="May be stale for" value={formatCount(each.maxStalenessSeconds, 'second')} />
          <Figure
            label="Hit rate"
            value={describeHitRate(each)}
            note={`${formatCount(each.hits)} of ${formatCount(each.hits + each.misses)} queries`}
          />
          <Figure label="Time saved" value={formatDuration(each.savedMs)} note="an estimate" />
        </Details>
      )}
    </Loaded>
  );
}

interface DetailsProps {
  kind: DerivedKind;
  derived: Derived;
  form: (onClose: () => void) => ReactNode;
  /** The figures that are specific to this kind of derived table. */
  children: ReactNode;
}

function Details({ kind, derived, form, children }: DetailsProps) {
  const {
    id,
    name,
    sql,
    table,
    state,
    reason,
    paused,
    mode,
    modeReason,
    nondeterministic,
    adminsOnly,
    lastRefresh,
  } = derived;
  const { title, noun, loss } = KINDS[kind];
  const navigate = useNavigate();
  const refreshes = usePageOfRefreshes(kind, id, useCursor());
  const [isEditing, setEditing] = useState(false);
  const act = useChange((action: 'pause' | 'refresh' | 'rebuild'): Promise<unknown> =>
    action === 'pause' ? setPaused(kind, id, !paused) : requestRefresh(kind, id, action),
  );
  const button = (action: Parameters<typeof act.mutate>[0], label: string) => (
    <button
      className="button"
      disabled={act.isPending || (paused && action !== 'pause')}
      onClick={() => act.mutate(action)}
    >
      {label}
    </button>
  );
  const actions = (
    <>
      {button('refresh', 'Refresh now')}
      {button('rebuild', 'Rebuild')}
      {button('pause', paused ? 'Resume' : 'Pause')}
      <button className="button" onClick={() => setEditing(true)}>
        Edit…
      </button>
      <Confirm
        label="Delete…"
        title={`Delete this ${noun}?`}
        action={`Delete the ${noun}`}
        onConfirm={() => deleteDerived(kind, id).then(() => navigate(`/${kind}s`))}
      >
        {loss}
      </Confirm>
    </>
  );
  const query = kind === 'projection' ? sql : `SELECT * FROM ${sqlName(name)} LIMIT 100`;
  return (
    <>
      <PageHeading
        title={name}
        parent={{ to: `/${kind}s`, label: title }}
        badges={<DerivedState state={state} />}
        subtitle={
          <>
            <Link to={`/tables/${table.id}`}>Its table</Link> is at <bdi>{table.path}</bdi>
          </>
        }
        actions={useCanOperate() && actions}
      />
      <Failure error={act.error} />
      {(state === 'failing' || state === 'gated') && (
        <Notice tone={state === 'failing' ? 'bad' : 'warn'}>{reason}</Notice>
      )}
      {mode === 'full' && <Notice tone="warn">{modeReason}</Notice>}
      {nondeterministic.length > 0 && (
        <Notice tone="warn">
          The same rows can give another result, because of {nondeterministic.join(', ')}.
        </Notice>
      )}
      {adminsOnly && <Notice tone="neutral">Only admins may read its table. {adminsOnly}</Notice>}
      <dl className="card figures">
        <Figure
          label="Lag"
          value={describeLag(derived)}
          note={state !== 'failing' && state !== 'gated' && reason}
        />
        <Figure
          label="Last refresh"
          value={lastRefresh ? <RelativeTime iso={lastRefresh.at} /> : 'None yet'}
          note={mode === 'full' ? 'full refreshes' : 'incremental refreshes'}
        />
        {children}
      </dl>
      <Lineage around={id} />
      <Section title="SQL" aside={<Link to={consoleAddress(query)}>Query it</Link>}>
        <CopyBlock label="its SQL" text={sql} />
      </Section>
      <Section title="Refreshes">
        <CursorGrid
          label="Refreshes"
          page={refreshes}
          columns={REFRESHES}
          empty={<p className="muted">There has been none yet.</p>}
        />
      </Section>
      {isEditing && form(() => setEditing(false))}
    </>
  );
}
