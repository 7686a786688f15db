import type { Ingestion } from '@laketender/contracts/ingestions';
import type { ReactNode } from 'react';
import { changeIngestion } from '../api/ingestions.ts';
import { Field, jsonOf, numberOf } from '../components/field.tsx';
import { FormDialog } from '../components/form-dialog.tsx';

interface SettingsProps {
  ingestion: Ingestion;
  isAdmin: boolean;
  onClose: () => void;
}

export function IngestionSettings({ ingestion, isAdmin, onClose }: SettingsProps): ReactNode {
  const source = JSON.stringify(ingestion.source, null, 2);
  const save = (form: FormData) => {
    const edited = jsonOf<Record<string, unknown>>(form, 'source', 'The source');
    return changeIngestion(ingestion, {
      commitSeconds: numberOf(form, 'commitSeconds'),
      commitRecords: numberOf(form, 'commitRecords'),
      columns: jsonOf<Record<string, string>>(form, 'columns', 'The column types') ?? {},
      source: edited && changedFields(ingestion.source, edited),
    });
  };
  return (
    <FormDialog title={`Settings of ${ingestion.name}`} verb="Save" save={save} onClose={onClose}>
      <div className="field-pair">
        <Field label="Commit every (seconds)">
          <input name="commitSeconds" type="number" min={1} required defaultValue={ingestion.commitSeconds} />
        </Field>
        <Field label="Max records in a commit">
          <input name="commitRecords" type="number" min={1} required defaultValue={ingestion.commitRecords} />
        </Field>
      </div>
      <Field label="Column types" hint='Adds or widens columns, such as {"price": "decimal(10,2)"}.'>
        <input name="columns" className="mono" defaultValue={JSON.stringify(ingestion.columns)} />
      </Field>
      {isAdmin && (
        <Field
          label="Source"
          hint="Secrets are not shown. They stay unless you add new ones, or change the address."
        >
          <textarea name="source" className="mono" rows={12} defaultValue={source} />
        </Field>
      )}
    </FormDialog>
  );
}

/** Only changed fields are sent, since a field that is sent replaces the stored one and the page has no secrets. */
function changedFields(stored: Record<string, unknown>, edited: Record<string, unknown>) {
  const removed = Object.keys(stored).find((name) => !(name in edited));
  if (removed) throw new Error(`The field ${removed} of a source can be changed, but not removed.`);
  const changed = Object.entries(edited).filter(
    ([name, value]) => JSON.stringify(value) !== JSON.stringify(stored[name]),
  );
  return changed.length > 0 ? Object.fromEntries(changed) : undefined;
}
