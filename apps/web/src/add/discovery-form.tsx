import {
  discoverySettingsSchema,
  type Discovery,
  type DiscoveryRule,
  type DiscoverySettings,
} from '@laketender/contracts/discoveries';
import { useMutation } from '@tanstack/react-query';
import { ArrowUp, Plus, X } from 'lucide-react';
import { useState, type ReactNode, type SubmitEvent } from 'react';
import { useChange } from '../api/change.ts';
import { previewDiscovery, saveDiscovery } from '../api/discoveries.ts';
import { useMetastoreNames } from '../api/metastores.ts';
import { Failure, Spinner } from '../components/feedback.tsx';
import { Field } from '../components/field.tsx';
import { newName } from '../components/new-name.ts';
import { PreviewView } from './discovery-preview.tsx';
import { TableFields } from './table-fields.tsx';

const BLANK: DiscoverySettings & { name: string } = {
  ...discoverySettingsSchema.parse({ root: '/' }),
  name: '',
  root: '',
};
const PATH_PATTERN = 'For the path below the root: * within one folder, ** across any.';
const NAME_PATTERN = 'For DATABASE.TABLE, such as sales.*';

interface DiscoveryFormProps {
  existing: Discovery | undefined;
  others: Discovery[];
  onClose: () => void;
}

/** The form for a discovery. Its name and Save are offered only after a preview of the current settings. */
export function DiscoveryForm({ existing, others, onClose }: DiscoveryFormProps): ReactNode {
  const [{ name, root, metastore, databases, rules, everyMinutes, maxDepth }, setDraft] = useState<
    typeof BLANK
  >(existing ?? BLANK);
  const settings: DiscoverySettings = { root, metastore, databases, rules, everyMinutes, maxDepth };
  const metastores = useMetastoreNames();
  const preview = useMutation({ mutationFn: () => previewDiscovery(settings) });
  const save = useChange(() => saveDiscovery(existing?.name ?? newName(name, others), settings));
  const change = (part: Partial<typeof BLANK>) => {
    setDraft((draft) => ({ ...draft, ...part }));
    if (part.name === undefined) preview.reset();
    save.reset();
  };
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    preview.mutate();
  };
  const submitSave = (event: SubmitEvent) => {
    event.preventDefault();
    save.mutate(undefined, { onSuccess: onClose });
  };
  const number = (key: 'everyMinutes' | 'maxDepth', min: number, max: number) => (
    <input
      type="number"
      required
      min={min}
      max={max}
      defaultValue={settings[key]}
      onChange={({ target }) => change({ [key]: target.valueAsNumber })}
    />
  );
  return (
    <>
      <form className="card form" onSubmit={submit}>
        <h2>{existing ? `Edit ${name}` : 'New discovery'}</h2>
        {metastores.length > 0 && (
          <Field label="Look in">
            <select
              value={metastore ?? ''}
              onChange={({ target: { value } }) =>
                change({ metastore: value || undefined, root: value ? undefined : '', databases: undefined })
              }
            >
              <option value="">A folder or a storage prefix</option>
              {metastores.map((each) => (
                <option key={each} value={each}>
                  The metastore {each}
                </option>
              ))}
            </select>
          </Field>
        )}
        {metastore === undefined ? (
          <Field
            key="root"
            label="Root"
            hint="A folder, as the server sees it, or a URL such as s3:// or hdfs://."
          >
            <input
              className="mono"
              required
              defaultValue={root}
              onChange={({ target }) => change({ root: target.value.trim() })}
            />
          </Field>
        ) : (
          <Field key={metastore} label="Databases" hint="With commas between them. Leave it empty for all.">
            <input
              className="mono"
              defaultValue={databases?.join(', ')}
              onChange={({ target }) => change({ databases: target.value.match(/[^\s,]+/g) ?? undefined })}
            />
          </Field>
        )}
        <div className="field-pair">
          <Field label="Minutes between scans">{number('everyMinutes', 1, 100_000)}</Field>
          {metastore === undefined && (
            <Field label="Max depth below the root">{number('maxDepth', 0, 16)}</Field>
          )}
        </div>
        <Rules
          rules={rules}
          patternHint={metastore === undefined ? PATH_PATTERN : NAME_PATTERN}
          onChange={(changed) => change({ rules: changed })}
        />
        <Failure error={preview.error} />
        <div className="row">
          <button className={preview.data ? 'button' : 'button primary'} disabled={preview.isPending}>
            {preview.isPending && <Spinner />} Preview
          </button>
          <button type="button" className="button" onClick={onClose}>
            Cancel
          </button>
        </div>
      </form>
      {preview.data && (
        <PreviewView preview={preview.data} root={root ?? `the metastore ${metastore}`}>
          <Failure error={save.error} />
          <form className="row" onSubmit={submitSave}>
            {!existing && (
              <input
                aria-label="Name"
                required
                placeholder="Name"
                defaultValue={name}
                onChange={({ target }) => change({ name: target.value.trim() })}
              />
            )}
            <button className="button primary" disabled={save.isPending}>
              {save.isPending && <Spinner />} Save and scan
            </button>
          </form>
        </PreviewView>
      )}
    </>
  );
}

interface RulesProps {
  rules: DiscoveryRule[];
  patternHint: string;
  onChange: (rules: DiscoveryRule[]) => void;
}

function Rules({ rules, patternHint, onChange }: RulesProps) {
  // A rule's inputs are uncontrolled, so `moves` is in their key to remount them when rules change places.
  const [moves, setMoves] = useState(0);
  const rearrange = (changed: DiscoveryRule[]) => {
    setMoves(moves + 1);
    onChange(changed);
  };
  return (
    <>
      <div className="field">
        <h3>Rules</h3>
        <small>
          Every matching rule applies. Tags are combined, and for other settings the last rule wins. A table
          that no rule matches is only observed.
        </small>
      </div>
      {rules.map((rule, position) => {
        const title = `Rule ${position + 1}`;
        const change = (part: Partial<DiscoveryRule>) => onChange(rules.with(position, { ...rule, ...part }));
        const others = rules.toSpliced(position, 1);
        return (
          <div key={`${moves} ${position}`} className="discovery-rule" role="group" aria-label={title}>
            <div className="row">
              <strong className="grow">{title}</strong>
              {position > 0 && (
                <button
                  type="button"
                  className="icon-button"
                  aria-label="Move up"
                  onClick={() => rearrange(others.toSpliced(position - 1, 0, rule))}
                >
                  <ArrowUp size={16} />
                </button>
              )}
              <button
                type="button"
                className="icon-button"
                aria-label="Remove"
                onClick={() => rearrange(others)}
              >
                <X size={16} />
              </button>
            </div>
            <Field label="Pattern" hint={patternHint}>
              <input
                className="mono"
                required
                value={rule.match}
                onChange={({ target }) => change({ match: target.value })}
              />
            </Field>
            <label>
              <input
                type="checkbox"
                checked={rule.exclude ?? false}
                onChange={({ target }) => change({ exclude: target.checked || undefined })}
              />{' '}
              Leave these tables out
            </label>
            {!rule.exclude && <TableFields isRule value={rule} onChange={change} />}
          </div>
        );
      })}
      <button type="button" className="link" onClick={() => onChange([...rules, { match: '**' }])}>
        <Plus size={14} /> Add a rule
      </button>
    </>
  );
}
