import type { ConfigurationChange } from '@laketender/contracts/configuration';
import { useMutation } from '@tanstack/react-query';
import { Download } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { applyConfiguration, exportConfiguration, YAML } from '../api/configuration.ts';
import { CopyBlock } from '../components/copy-block.tsx';
import { Confirm } from '../components/dialog.tsx';
import { Badge, Failure, Notice, Spinner } from '../components/feedback.tsx';
import { Field } from '../components/field.tsx';
import { LongGrid, type Column } from '../components/grid.tsx';
import { saveFile } from '../components/save-file.ts';
import { formatCount } from '../format.ts';

const TONES = { create: 'good', update: 'info', delete: 'bad' } as const;

const COLUMNS: Column<ConfigurationChange>[] = [
  { title: 'Change', cell: ({ action }) => <Badge tone={TONES[action]}>{action}</Badge> },
  { title: 'Kind', cell: ({ kind }) => kind },
  { title: 'Name', cell: ({ name }) => <bdi className="prose">{name}</bdi> },
];

export function Configuration(): ReactNode {
  const [text, setText] = useState('');
  const [prune, setPrune] = useState(false);
  const put = async (dryRun: boolean) => (await applyConfiguration(text, { dryRun, prune })).changes;
  const dryRun = useMutation({ mutationFn: () => put(true) });
  const apply = useMutation({ mutationFn: () => put(false), onSuccess: () => dryRun.reset() });
  const load = useMutation({ mutationFn: exportConfiguration, onSuccess: (yaml) => edit(yaml) });
  const download = useMutation({
    mutationFn: exportConfiguration,
    onSuccess: (yaml) => saveFile('laketender.yaml', YAML, yaml),
  });
  const edit = (changed: string) => {
    setText(changed);
    dryRun.reset();
    apply.reset();
  };
  return (
    <>
      <div className="row spread">
        <p className="muted">Profiles, tables, discoveries and webhooks as one document, without secrets.</p>
        <button className="button" disabled={download.isPending} onClick={() => download.mutate()}>
          <Download size={16} /> Export
        </button>
      </div>
      <div className="card form wide">
        <Field label="YAML document" hint="A section that is left out stays as it is.">
          <textarea
            className="mono document"
            spellCheck={false}
            value={text}
            onChange={({ target }) => edit(target.value)}
          />
        </Field>
        <label>
          <input
            type="checkbox"
            checked={prune}
            onChange={({ target }) => {
              setPrune(target.checked);
              dryRun.reset();
            }}
          />{' '}
          Also delete resources that their section does not list
        </label>
        <div className="row">
          <button
            className="button primary"
            disabled={!text.trim() || dryRun.isPending}
            onClick={() => dryRun.mutate()}
          >
            {dryRun.isPending && <Spinner />} Show the dry run
          </button>
          {text === '' && (
            <button className="button" disabled={load.isPending} onClick={() => load.mutate()}>
              Start from the current one
            </button>
          )}
        </div>
      </div>
      <Failure error={dryRun.error ?? load.error ?? download.error} />
      {dryRun.data && <DryRun changes={dryRun.data} onApply={() => apply.mutateAsync()} />}
      {apply.data && <Outcome changes={apply.data} />}
    </>
  );
}

function DryRun({ changes, onApply }: { changes: ConfigurationChange[]; onApply: () => Promise<unknown> }) {
  if (changes.length === 0) return <Notice tone="good">Everything is already as the document says.</Notice>;
  const deletions = changes.filter(({ action }) => action === 'delete');
  return (
    <section className="stack" aria-label="Dry run">
      <div className="row spread">
        <h2>{formatCount(changes.length, 'change')} to make</h2>
        <Confirm
          label="Apply…"
          className="button primary"
          title="Apply the document?"
          action="Apply the document"
          onConfirm={onApply}
        >
          {deletions.length === 0 ? (
            `It makes ${formatCount(changes.length, 'change')}, and removes nothing.`
          ) : (
            <div className="stack">
              <p>
                These are deleted. A table is unregistered and loses its jobs and receipts, but its files
                stay.
              </p>
              <Changes label="Deletions" changes={deletions} />
            </div>
          )}
        </Confirm>
      </div>
      <Changes label="Changes" changes={changes} />
    </section>
  );
}

function Outcome({ changes }: { changes: ConfigurationChange[] }) {
  const secrets = changes.flatMap(({ name, secret }) => (secret ? `${name}: ${secret}` : []));
  return (
    <>
      <Notice tone="good">
        Made {formatCount(changes.length, 'change')}.
        {secrets.length > 0 && ' Copy the signing secrets of the new webhooks now: they are not shown again.'}
      </Notice>
      {secrets.length > 0 && <CopyBlock label="the secrets" text={secrets.join('\n')} />}
    </>
  );
}

function Changes({ label, changes }: { label: string; changes: ConfigurationChange[] }) {
  return (
    <LongGrid label={label} columns={COLUMNS} items={changes} keyOf={({ kind, name }) => `${kind} ${name}`} />
  );
}
