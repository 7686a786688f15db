import type { Snapshot, SnapshotSchedule } from '@laketender/contracts/snapshots';
import { sqlName } from '@laketender/contracts/sql';
import { Plus } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { Link } from 'react-router';
import { useCanOperate } from '../api/caller.ts';
import { useChange } from '../api/change.ts';
import { deleteSchedule, deleteSnapshot, useSchedules, useSnapshots } from '../api/snapshots.ts';
import { Confirm } from '../components/dialog.tsx';
import { Badge, Empty } from '../components/feedback.tsx';
import { RelativeTime } from '../components/figures.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { Section } from '../components/section.tsx';
import { PageHeading } from '../components/shell.tsx';
import { formatCount } from '../format.ts';
import { consoleAddress } from '../sql/console-address.ts';
import { SnapshotDetails } from './details.tsx';
import { ScheduleForm, SnapshotForm } from './forms.tsx';

const nameAndTable = ({ name, table }: { name: string; table: string }) => (
  <>
    <bdi className="name">{name}</bdi>
    <small>
      of <bdi>{table}</bdi>
    </small>
  </>
);

export function SnapshotsPage(): ReactNode {
  const canOperate = useCanOperate();
  const [shown, setShown] = useState<Snapshot | 'new'>();
  const remove = useChange(deleteSnapshot);
  const columns: Column<Snapshot>[] = [
    { title: 'Snapshot', cell: nameAndTable },
    {
      title: 'Holds',
      cell: ({ eventTime, instant }) => (
        <>
          {eventTime ? (
            <bdi>
              {eventTime.column} before {eventTime.before}
            </bdi>
          ) : (
            'Every row'
          )}
          <small>
            up to the commit <span className="mono">{instant}</span>
          </small>
        </>
      ),
    },
    { title: 'Taken', cell: ({ createdAt }) => <RelativeTime iso={createdAt} /> },
    { title: 'Expires', cell: ({ expiresAt }) => (expiresAt ? <RelativeTime iso={expiresAt} /> : 'Never') },
    {
      title: 'Actions',
      numeric: true,
      cell: (snapshot) => (
        <span className="actions">
          <Link to={consoleAddress(`SELECT * FROM ${sqlName(snapshot.name)} LIMIT 100`)}>Query</Link>
          <button className="link" onClick={() => setShown(snapshot)}>
            Details
          </button>
          {canOperate && (
            <Confirm
              label="Delete…"
              className="link"
              title="Delete this snapshot?"
              action="Delete the snapshot"
              onConfirm={() => remove.mutateAsync(snapshot)}
            >
              The savepoints that only <bdi>{snapshot.name}</bdi> needs go with it. Once its files are
              cleaned, it cannot be taken again.
            </Confirm>
          )}
        </span>
      ),
    },
  ];
  const close = () => setShown(undefined);
  return (
    <>
      <PageHeading
        title="Snapshots"
        subtitle="Repeatable views of a table that copy no data. Each is queried by its name."
        actions={
          canOperate && (
            <button className="button primary" onClick={() => setShown('new')}>
              <Plus size={16} /> Take a snapshot
            </button>
          )
        }
      />
      <PagedGrid
        label="Snapshots"
        listing={useSnapshots()}
        columns={columns}
        keyOf={({ name }) => name}
        empty={<Empty title="There are no snapshots" />}
      />
      <Schedules />
      {shown &&
        (shown === 'new' ? (
          <SnapshotForm onClose={close} />
        ) : (
          <SnapshotDetails snapshot={shown} onClose={close} />
        ))}
    </>
  );
}

function Schedules() {
  const canOperate = useCanOperate();
  const listing = useSchedules();
  const [edited, setEdited] = useState<SnapshotSchedule | 'new'>();
  const remove = useChange(deleteSchedule);
  const columns: Column<SnapshotSchedule>[] = [
    { title: 'Schedule', cell: nameAndTable },
    {
      title: 'Frequency',
      cell: ({ every, timezone, eventTime, latenessMinutes }) => (
        <>
          Every {every} in {timezone}, by <bdi>{eventTime.column}</bdi>
          <small>after {formatCount(latenessMinutes, 'minute')} for late events</small>
        </>
      ),
    },
    { title: 'Next', cell: ({ nextAt }) => <RelativeTime iso={nextAt} /> },
    {
      title: 'State',
      cell: ({ lastError }) =>
        lastError ? (
          <span className="prose">
            <Badge tone="bad">failing</Badge>
            <small>{lastError}</small>
          </span>
        ) : (
          <Badge tone="good">on time</Badge>
        ),
    },
  ];
  const actions: Column<SnapshotSchedule> = {
    title: 'Actions',
    numeric: true,
    cell: (schedule) => (
      <span className="actions">
        <button className="link" onClick={() => setEdited(schedule)}>
          Edit…
        </button>
        <Confirm
          label="End…"
          className="link"
          title="End this schedule?"
          action="End the schedule"
          onConfirm={() => remove.mutateAsync(schedule.name)}
        >
          Its snapshots stay until they expire.
        </Confirm>
      </span>
    ),
  };
  return (
    <Section
      title="Schedules"
      aside={
        canOperate && (
          <button className="button" onClick={() => setEdited('new')}>
            New schedule
          </button>
        )
      }
    >
      <PagedGrid
        label="Schedules"
        listing={listing}
        columns={canOperate ? [...columns, actions] : columns}
        keyOf={({ name }) => name}
        empty={<p className="muted">No snapshot is taken on a schedule.</p>}
      />
      {edited && (
        <ScheduleForm
          schedule={edited === 'new' ? undefined : edited}
          others={listing.data ?? []}
          onClose={() => setEdited(undefined)}
        />
      )}
    </Section>
  );
}
