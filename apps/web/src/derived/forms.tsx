import type { Pipeline, Projection } from '@laketender/contracts/derived';
import type { ReactNode } from 'react';
import { useNavigate } from 'react-router';
import { useCaller } from '../api/caller.ts';
import { changePipeline, changeProjection, createPipeline, createProjection } from '../api/derived.ts';
import { CatalogFields, catalogPlaceIn } from '../components/catalog-fields.tsx';
import { Field, listOf, numberOf, requiredTextOf, textOf } from '../components/field.tsx';
import { FormDialog } from '../components/form-dialog.tsx';
import { OwnerField } from '../components/owner-field.tsx';

interface FormProps<T> {
  /** The step or projection to edit or, if it has no `id`, the initial values of a new one. */
  given: Partial<T>;
  onClose: () => void;
}

export function StepForm({ given, onClose }: FormProps<Pipeline>): ReactNode {
  const navigate = useNavigate();
  const isAdmin = useCaller().data?.role === 'admin';
  const submit = async (form: FormData) => {
    const settings = {
      sql: requiredTextOf(form, 'sql'),
      gated: form.has('gated'),
      liftsMasks: isAdmin ? form.has('liftsMasks') : undefined,
    };
    if (given.id) return changePipeline(given.id, settings);
    const target = {
      path: requiredTextOf(form, 'path'),
      owner: textOf(form, 'owner'),
      key: listOf(form, 'key') ?? [],
      partitionBy: listOf(form, 'partitionBy'),
      catalog: catalogPlaceIn(form),
    };
    const { id } = await createPipeline({ ...settings, name: requiredTextOf(form, 'name'), target });
    // The new step's page says whether it will be refreshed incrementally.
    return navigate(`/pipelines/${id}`);
  };
  return (
    <FormDialog
      title={given.id ? `Edit ${given.name}` : 'New step'}
      verb={given.id ? 'Save' : 'Create the step'}
      save={submit}
      onClose={onClose}
    >
      {!given.id && <NameField />}
      <SqlField
        sql={given.sql}
        hint={given.id ? 'New SQL rebuilds the table.' : 'One SELECT over tables and other steps.'}
      />
      {!given.id && (
        <>
          <Field label="Path of its table" hint="An empty folder, or a storage URL.">
            <input name="path" className="mono" required />
          </Field>
          <div className="field-pair">
            <Field label="Key" hint="Columns that together identify a row.">
              <input name="key" required />
            </Field>
            <Field label="Partition by" hint="Optional.">
              <input name="partitionBy" />
            </Field>
          </div>
          <OwnerField ofSources />
          <CatalogFields />
        </>
      )}
      <label className="switch">
        <input type="checkbox" name="gated" defaultChecked={given.gated} /> Read only commits that have passed
        the quality checks of their source
      </label>
      {isAdmin && (
        <label className="switch">
          <input type="checkbox" name="liftsMasks" defaultChecked={given.liftsMasks} /> Let everyone read its
          table, even if it reads masked columns
        </label>
      )}
    </FormDialog>
  );
}

export function ProjectionForm({ given, onClose }: FormProps<Projection>): ReactNode {
  const navigate = useNavigate();
  const submit = async (form: FormData) => {
    const settings = { maxStalenessSeconds: numberOf(form, 'staleness') };
    if (given.id) return changeProjection(given.id, settings);
    const { id } = await createProjection({
      ...settings,
      name: requiredTextOf(form, 'name'),
      sql: requiredTextOf(form, 'sql'),
      path: textOf(form, 'path'),
      owner: textOf(form, 'owner'),
    });
    return navigate(`/projections/${id}`);
  };
  return (
    <FormDialog
      title={given.id ? `Edit ${given.name}` : 'New projection'}
      verb={given.id ? 'Save' : 'Create the projection'}
      save={submit}
      onClose={onClose}
    >
      {!given.id && <NameField />}
      {!given.id && (
        <SqlField
          sql={given.sql}
          hint="An aggregate query. Group it by every column that its queries filter or group by."
        />
      )}
      <Field
        label="May be stale for (seconds)"
        hint="With 0, it answers only while it reflects the latest commit."
      >
        <input
          name="staleness"
          type="number"
          min={0}
          required
          defaultValue={given.maxStalenessSeconds ?? 0}
        />
      </Field>
      {!given.id && (
        <Field label="Path of its table" hint="Optional. An empty folder, or a storage URL.">
          <input name="path" className="mono" />
        </Field>
      )}
      {!given.id && <OwnerField ofSources />}
    </FormDialog>
  );
}

function NameField() {
  return (
    <Field label="Name" hint="Also the name of its table in SQL.">
      <input name="name" required maxLength={200} />
    </Field>
  );
}

function SqlField({ sql, hint }: { sql: string | undefined; hint: string }) {
  return (
    <Field label="SQL" hint={hint}>
      <textarea name="sql" className="mono document" required spellCheck={false} defaultValue={sql} />
    </Field>
  );
}
