import type { Decision } from '@laketender/contracts/decisions';
import type { Effect } from '@laketender/contracts/profiles';
import type { EffectiveSetting } from '@laketender/contracts/settings';
import type { ReactNode } from 'react';
import { useEffectOf, type Proposal } from '../api/effects.ts';
import { Dialog } from '../components/dialog.tsx';
import { Badge, Failure, Loaded, Notice, Spinner } from '../components/feedback.tsx';
import { Figure } from '../components/figures.tsx';
import { LongGrid, type Column } from '../components/grid.tsx';
import { formatBytes, formatCount } from '../format.ts';
import { SERVICES } from '../jobs/services.ts';
import { effectiveDifferences, effectiveValue, type Difference } from './differences.ts';

interface ReviewProps {
  title: string;
  proposal: Proposal;
  before: EffectiveSetting[];
  after: EffectiveSetting[];
  /** The differences outside the settings, such as a new description. */
  also: Difference[];
  verb: string;
  saving: { isPending: boolean; error: Error | null };
  onSave: () => void;
  onClose: () => void;
}

/** A dialog that shows what a change of settings would do, before the change is saved. */
export function Review(props: ReviewProps): ReactNode {
  const { title, proposal, before, after, also, verb, saving, onSave, onClose } = props;
  const effect = useEffectOf(proposal);
  const differences = [...also, ...effectiveDifferences(before, after)];
  return (
    <Dialog title={title} shape="wide" onClose={onClose}>
      <Losses before={before} after={after} />
      <Loaded query={effect}>{(data) => <EffectView effect={data} />}</Loaded>
      {differences.length > 0 ? <Differences list={differences} /> : <p>No value in force changes now.</p>}
      <div className="stack review-actions">
        <Failure error={saving.error} />
        <div className="row end">
          <button className="button" onClick={onClose}>
            Go back
          </button>
          <button className="button primary" disabled={effect.isPending || saving.isPending} onClick={onSave}>
            {saving.isPending && <Spinner />} {verb}
          </button>
        </div>
      </div>
    </Dialog>
  );
}

export function Differences({ list }: { list: Difference[] }): ReactNode {
  return (
    <ul className="differences">
      {list.map(({ title, before, after }) => (
        <li key={title}>
          <span className="muted">{title}</span>
          <span>
            <bdi className="muted">{before}</bdi> → <bdi>{after}</bdi>
          </span>
        </li>
      ))}
    </ul>
  );
}

/** Warns if the new settings make cleaning or partition expiry delete more than the old ones did. */
function Losses({ before, after }: Pick<ReviewProps, 'before' | 'after'>) {
  const [was, will] = [retentionOf(before), retentionOf(after)];
  return (
    <>
      {(will.commits < was.commits || will.hours < was.hours) && (
        <Notice tone="warn">
          Cleaning will delete replaced files. Time travel is then sure to reach only the last{' '}
          {formatCount(will.commits, 'commit')}, the last {formatCount(will.hours, 'hour')} and savepoints.
        </Notice>
      )}
      {(will.days < was.days || (will.days < Infinity && will.isByDate && !was.isByDate)) && (
        <Notice tone="warn">
          Partitions {will.isByDate ? 'whose date ended' : 'last written'} over{' '}
          {formatCount(will.days, 'day')} ago will be dropped, with their rows.
        </Notice>
      )}
    </>
  );
}

function retentionOf(settings: EffectiveSetting[]) {
  const limit = (key: string) => Number(effectiveValue(settings, key) ?? Infinity);
  const cleans = effectiveValue(settings, 'cleaning.enabled') === true;
  return {
    commits: cleans ? limit('cleaning.keepCommits') : Infinity,
    hours: cleans ? limit('cleaning.keepHours') : Infinity,
    days: limit('expiry.olderThanDays'),
    isByDate: effectiveValue(settings, 'expiry.by') === 'partition-date',
  };
}

const stateOf = ({ state }: Decision) => (
  <Badge tone={state === 'due' || state === 'running' ? 'info' : 'neutral'}>{state.replace('-', ' ')}</Badge>
);

const COLUMNS: Column<Effect['changes'][number]>[] = [
  {
    title: 'Service',
    cell: ({ table, after }) => (
      <>
        {SERVICES[after.service].name}
        <small className="name">
          <bdi>{table.name}</bdi>
        </small>
      </>
    ),
  },
  {
    title: 'Decision',
    cell: ({ before, after }) => (
      <>
        {stateOf(before)} → {stateOf(after)}
      </>
    ),
  },
  { title: 'Why', cell: ({ after }) => <span className="prose">{after.reason}</span> },
];

function EffectView({ effect }: { effect: Effect }) {
  const { tables, changedTables, rewrittenBytes, deletedBytes, changes } = effect;
  if (tables === 0) return <Notice tone="neutral">No table has this profile, so nothing runs.</Notice>;
  const bytes = (label: string, { before, after }: Effect['deletedBytes']) => (
    <Figure label={label} value={formatBytes(after)} note={`${formatBytes(before)} without the change`} />
  );
  return (
    <>
      <dl className="card figures">
        <Figure
          label="Tables with a new decision"
          value={formatCount(changedTables)}
          note={`of ${formatCount(tables)}, as last seen`}
        />
        {bytes('Due to be rewritten', rewrittenBytes)}
        {bytes('Due to be deleted', deletedBytes)}
      </dl>
      {changes.length > 0 && (
        <LongGrid
          label="Decisions that change"
          columns={COLUMNS}
          items={changes}
          keyOf={({ table, after }) => table.id + after.service}
        />
      )}
    </>
  );
}
