import type { NewJobBody } from '@laketender/contracts/job-requests';
import type { Service } from '@laketender/contracts/services/declarations';
import type { Table } from '@laketender/contracts/tables';
import { useState, type ReactNode, type SubmitEvent } from 'react';
import { Link, useNavigate, useParams, useSearchParams } from 'react-router';
import { useCanOperate } from '../api/caller.ts';
import { useSubmitJob } from '../api/jobs.ts';
import { useTable } from '../api/tables.ts';
import { Empty, Failure, Loaded, Notice, Spinner } from '../components/feedback.tsx';
import { textOf } from '../components/field.tsx';
import { PageHeading } from '../components/shell.tsx';
import { SERVICES } from '../jobs/services.ts';
import { DryRun } from './dry-run.tsx';
import { requestOf, settingsToOffer } from './form-settings.ts';
import { SettingField } from './setting-field.tsx';

/** Repair is not offered here, because a repair is started from its finding on the Doctor tab. */
const ALL_SERVICES = (Object.keys(SERVICES) as Service[]).filter((each) => each !== 'repair');

export function RunPage(): ReactNode {
  const { id = '' } = useParams();
  const table = useTable(id);
  if (!useCanOperate()) return <Empty title="Running a service needs the role operator" />;
  return <Loaded query={table}>{(table) => <RunView table={table} />}</Loaded>;
}

function RunView({ table }: { table: Table }) {
  const [params] = useSearchParams();
  const offered = ALL_SERVICES.filter(
    (each) => each !== 'compaction' || table.observation.type === 'MERGE_ON_READ',
  );
  const service = offered.find((each) => each === params.get('service')) ?? offered[0]!;
  return (
    <>
      <PageHeading title="Run a service" parent={{ to: `/tables/${table.id}`, label: table.name }} />
      <div className="run">
        <nav className="tabs vertical" aria-label="Services">
          {offered.map((each) => (
            <Link key={each} to={`?service=${each}`} replace aria-current={each === service && 'page'}>
              {SERVICES[each].name}
            </Link>
          ))}
        </nav>
        <ServiceForm key={service} table={table} service={service} initial={params} />
      </div>
    </>
  );
}

/**
 * Confirming submits the request of the dry run that is shown, so any change to the form discards that dry
 * run.
 */
function ServiceForm({
  table,
  service,
  initial,
}: {
  table: Table;
  service: Service;
  initial: URLSearchParams;
}) {
  const dryRun = useSubmitJob(table.id);
  const real = useSubmitJob(table.id);
  const [tried, setTried] = useState(initial.get('of') ?? '');
  const navigate = useNavigate();
  const { name, purpose, verb } = SERVICES[service];
  const lacksLock = table.lock === null && service !== 'trial';
  const isBusy = dryRun.isPending || real.isPending;

  const run = (request: NewJobBody) =>
    real.mutate(request, { onSuccess: ({ id }) => void navigate(`/jobs/${id}`) });
  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const request = requestOf(service, new FormData(event.currentTarget));
    real.reset();
    if (request.service === 'trial') run(request);
    else dryRun.mutate({ ...request, dryRun: true });
  };

  return (
    <div className="stack">
      <form
        className="card form wide"
        onSubmit={submit}
        onChange={(event) => {
          dryRun.reset();
          setTried(textOf(new FormData(event.currentTarget), 'of') ?? '');
        }}
      >
        <div>
          <h2>{name}</h2>
          <p className="muted">{purpose}</p>
        </div>
        <div className="field-pair">
          {settingsToOffer(service, tried).map((setting) => (
            <SettingField
              key={setting.name}
              setting={setting}
              initial={initial.get(setting.name) ?? undefined}
              savepoints={table.observation.savepoints}
            />
          ))}
        </div>
        {(lacksLock || table.paused) && (
          <Notice tone="warn">
            {lacksLock ? "This needs the writers' lock to be declared." : 'The table is paused.'}{' '}
            <Link to={`/tables/${table.id}?tab=settings`}>Open the settings</Link>
          </Notice>
        )}
        <Failure error={dryRun.error} />
        <div className="row">
          <button
            className={dryRun.data ? 'button' : 'button primary'}
            disabled={isBusy || lacksLock || table.paused}
          >
            {isBusy && <Spinner />} {service === 'trial' ? verb : 'Show the dry run'}
          </button>
          {service !== 'trial' && <span className="muted">Nothing is written until you confirm.</span>}
        </div>
      </form>
      {dryRun.data && <DryRun key={dryRun.data.id} id={dryRun.data.id} isBusy={isBusy} onConfirm={run} />}
      <Failure error={real.error} />
    </div>
  );
}
