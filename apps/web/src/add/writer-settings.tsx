import './add.css';
import type { SettingProblem, SettingsCheck } from '@laketender/contracts/onboarding';
import type { Table } from '@laketender/contracts/tables';
import type { WriterProfile } from '@laketender/contracts/writer-profile';
import { useMutation } from '@tanstack/react-query';
import { useState, type ReactNode, type SubmitEvent } from 'react';
import { checkWriterSettings, useWriterSettings, type WriterChoice } from '../api/writer-settings.ts';
import { CopyBlock } from '../components/copy-block.tsx';
import { Badge, Failure, Loaded, Notice, Spinner } from '../components/feedback.tsx';
import { Field, requiredTextOf } from '../components/field.tsx';
import { formatCount } from '../format.ts';
import { ENGINE_TITLES, JOB_TITLES } from './writer-fields.tsx';

/** Shows the settings to paste into a table's writers, and a form that checks a writer's current settings. */
export function WriterSettingsPanel({ table }: { table: Table }): ReactNode {
  const [choice, setChoice] = useState<WriterChoice>({});
  const sharesLock = table.lock !== null && table.lock.provider !== 'none';
  return (
    <div className="writer-settings">
      <section className="card form wide" aria-label="Settings for the writers">
        <h2>Settings for the writers</h2>
        {sharesLock ? (
          <ToPaste table={table} choice={choice} setChoice={setChoice} />
        ) : (
          <Notice tone="neutral">
            Writers must share a lock with Laketender. Declare the lock that they use on this table, and their
            settings appear here.
          </Notice>
        )}
      </section>
      <Check
        key={JSON.stringify([table.id, table.lock, table.writer, choice.engine])}
        table={table}
        engine={choice.engine}
      />
    </div>
  );
}

interface ToPasteProps {
  table: Table;
  choice: WriterChoice;
  setChoice: (choice: WriterChoice) => void;
}

function ToPaste({ table, choice, setChoice }: ToPasteProps) {
  const settings = useWriterSettings(table, choice);
  const select = (name: keyof WriterChoice, value: string, options: Record<string, string>) => (
    <select
      value={choice[name] ?? value}
      onChange={({ target }) => setChoice({ ...choice, [name]: target.value })}
    >
      {Object.entries(options).map(([each, title]) => (
        <option key={each} value={each}>
          {title}
        </option>
      ))}
    </select>
  );
  return (
    <Loaded query={settings}>
      {({ engine, planner, writer, text, alterTable, notes }) => (
        <>
          <div className="field-pair">
            <Field label="Written by">{select('engine', engine, ENGINE_TITLES)}</Field>
            <Field label="Compactions are planned by">
              {select('planner', planner, { laketender: 'Laketender', writer: 'The writer' })}
            </Field>
          </div>
          <p className="muted">{describeWriter(writer)}</p>
          <CopyBlock label="the settings" text={text} />
          {notes.length > 0 && (
            <ul className="writer-notes muted">
              {notes.map((note) => (
                <li key={note}>{note}</li>
              ))}
            </ul>
          )}
          <AlterTable sql={alterTable} />
        </>
      )}
    </Loaded>
  );
}

function AlterTable({ sql }: { sql: string }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>To run ALTER TABLE</summary>
      <p className="muted">
        Stop the writers, wait until no plan is pending and no job runs, and pause the table. Run this in
        Spark SQL and then your statement. Resume the table, and start the writers.
      </p>
      {isOpen && <CopyBlock label="the statements" text={sql} />}
    </details>
  );
}

function describeWriter({ job, nonBlocking, index, leavesGaps }: WriterProfile): string {
  return `${[
    JOB_TITLES[job],
    ...(nonBlocking ? ['non-blocking'] : []),
    index === null ? 'an unknown index' : `the index ${index}`,
    leavesGaps ? 'with gaps between writes' : 'with no gaps between writes',
  ].join(', ')}.`;
}

function Check({ table, engine }: { table: Table; engine: WriterChoice['engine'] }) {
  const check = useMutation({
    mutationFn: (text: string) => checkWriterSettings(table, { text, engine }),
  });
  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    check.mutate(requiredTextOf(new FormData(event.currentTarget), 'text'));
  };
  return (
    <form className="card form wide" onSubmit={submit} onChange={() => check.reset()}>
      <h2>Check a writer</h2>
      <Field
        label="The writer's settings"
        hint="Properties, JSON, command-line flags or SQL options. They are not stored."
      >
        <textarea name="text" className="mono document" required spellCheck={false} />
      </Field>
      <div className="row">
        <button className="button" disabled={check.isPending}>
          {check.isPending && <Spinner />} Check the settings
        </button>
      </div>
      <Failure error={check.error} />
      {check.data && <Verdict check={check.data} />}
    </form>
  );
}

function Verdict({ check: { engine, safe, recognised, problems } }: { check: SettingsCheck }) {
  return (
    <>
      <Notice tone={!safe ? 'bad' : problems.length > 0 ? 'warn' : 'good'}>
        {safe
          ? 'No error: this writer can run beside Laketender.'
          : 'With these settings, the writer and the services can harm each other.'}{' '}
        The text holds {formatCount(recognised, 'setting')} of Hudi, and was checked for{' '}
        {ENGINE_TITLES[engine]}.
      </Notice>
      {problems.map((problem, position) => (
        <Problem key={position} problem={problem} />
      ))}
    </>
  );
}

function Problem({ problem: { severity, setting, found, summary, fix } }: { problem: SettingProblem }) {
  return (
    <div className="writer-problem">
      <div className="row">
        <Badge tone={severity === 'error' ? 'bad' : 'warn'}>{severity}</Badge>
        <code>
          {setting}
          {found !== null && <bdi>={found}</bdi>}
        </code>
      </div>
      <p>{summary}</p>
      <p className="muted">{fix}</p>
    </div>
  );
}
