import type { Ingestion } from '@laketender/contracts/ingestions';
import { useState, type ReactNode } from 'react';
import { Link, useNavigate, useParams } from 'react-router';
import { useCaller, useCanOperate } from '../api/caller.ts';
import { useChange } from '../api/change.ts';
import { changeIngestion, deleteIngestion, useIngestion } from '../api/ingestions.ts';
import { Confirm } from '../components/dialog.tsx';
import { Failure, Loaded, Notice } from '../components/feedback.tsx';
import { Figure, RelativeTime } from '../components/figures.tsx';
import { PageHeading } from '../components/shell.tsx';
import { formatCount } from '../format.ts';
import { Comparisons } from './comparisons.tsx';
import { DeadLetters } from './dead-letters.tsx';
import { describeLag, describeSource, IngestionState } from './labels.tsx';
import { IngestionSettings } from './settings.tsx';

export function IngestionPage(): ReactNode {
  return <Loaded query={useIngestion(useParams().id ?? '')}>{(each) => <Details ingestion={each} />}</Loaded>;
}

function Details({ ingestion }: { ingestion: Ingestion }) {
  const { name, source, table, state, paused, lastCommit, lastError, warning } = ingestion;
  const navigate = useNavigate();
  const isAdmin = useCaller().data?.role === 'admin';
  const [isEditing, setEditing] = useState(false);
  const change = useChange(() => changeIngestion(ingestion, { paused: !paused }));
  const actions = (
    <>
      <button className="button" disabled={change.isPending} onClick={() => change.mutate()}>
        {paused ? 'Resume' : 'Pause'}
      </button>
      <button className="button" onClick={() => setEditing(true)}>
        Settings…
      </button>
      <Confirm
        label="Delete…"
        title="Delete this ingestion?"
        action="Delete the ingestion"
        onConfirm={() => deleteIngestion(ingestion).then(() => navigate('/ingestions'))}
      >
        Its dead letters {source.kind === 'postgres' && 'and its replication slot '}go with it. Its table
        stays, and gets no more records.
      </Confirm>
    </>
  );
  return (
    <>
      <PageHeading
        title={name}
        parent={{ to: '/ingestions', label: 'Ingestions' }}
        badges={<IngestionState state={state} />}
        subtitle={
          <>
            <bdi>{describeSource(source)}</bdi>, into{' '}
            <Link to={`/tables/${table.id}`}>
              <bdi>{table.name}</bdi>
            </Link>
          </>
        }
        actions={useCanOperate() && actions}
      />
      <Failure error={change.error} />
      {lastError && (
        <Notice tone={state === 'failing' ? 'bad' : 'neutral'}>
          It last failed <RelativeTime iso={lastError.at} />. {lastError.message}
        </Notice>
      )}
      {warning && <Notice tone="warn">{warning}</Notice>}
      <dl className="card figures">
        <Figure label="Lag" value={describeLag(ingestion)} />
        <Figure
          label="Records a second"
          value={formatCount(ingestion.recordsPerSecond)}
          note="over the last minute"
        />
        <Figure label="Records committed" value={formatCount(ingestion.records)} />
        <Figure
          label="Last commit"
          value={lastCommit ? <RelativeTime iso={lastCommit.at} /> : 'None yet'}
          note={`every ${formatCount(ingestion.commitSeconds, 'second')} while records come`}
        />
        <Figure label="Dead letters" value={formatCount(ingestion.deadLetters)} />
      </dl>
      {['postgres', 'mysql'].includes(source.kind) && <Comparisons ingestion={ingestion} />}
      {isAdmin && <DeadLetters ingestion={ingestion} />}
      {isEditing && (
        <IngestionSettings ingestion={ingestion} isAdmin={isAdmin} onClose={() => setEditing(false)} />
      )}
    </>
  );
}
