import type { SourceTable } from '@laketender/contracts/ingestion-sources';
import type { LockSpec } from '@laketender/locks/lock-spec';
import { useState, type ReactNode } from 'react';
import { LockFields } from '../add/lock-fields.tsx';
import { createIngestion, type NewIngestion } from '../api/ingestions.ts';
import { CatalogFields, catalogPlaceIn } from '../components/catalog-fields.tsx';
import { Choice } from '../components/choice.tsx';
import { choiceOf, Field, listOf, requiredTextOf, textOf } from '../components/field.tsx';
import { FormDialog } from '../components/form-dialog.tsx';
import { OwnerField } from '../components/owner-field.tsx';
import { ProfileSelect } from '../profiles/profile-select.tsx';
import { SOURCE_NAMES, type SourceKind } from './labels.tsx';
import { SourceFields } from './source-fields.tsx';
import { databaseOf, isDatabase, topicOf } from './source-of-form.ts';
import { fullNameOf, TablePicker } from './table-picker.tsx';

export function IngestionForm({ onClose }: { onClose: () => void }): ReactNode {
  const [kind, setKind] = useState<SourceKind>('kafka');
  const [picked, setPicked] = useState<SourceTable[]>([]);
  const [profile, setProfile] = useState('olap');
  const [lock, setLock] = useState<LockSpec>();
  const ofDatabase = isDatabase(kind);

  const save = async (form: FormData) => {
    const target = { ...targetOf(form), profile, lock };
    if (!isDatabase(kind)) {
      const source = topicOf(kind, form);
      return createIngestion({ name: textOf(form, 'name') ?? source.topic, source, target });
    }
    if (picked.length === 0) throw new Error("List the database's tables, and pick at least one.");
    for (const table of picked) {
      const isUsual = kind === 'mysql' || table.schema === 'public';
      const name = `${textOf(form, 'prefix') ?? ''}${isUsual ? '' : `${table.schema}_`}${table.name}`;
      await createIngestion({
        name,
        source: {
          ...databaseOf(kind, form),
          table: table.name,
          ...(kind === 'postgres' && { schema: table.schema }),
        },
        target: {
          ...target,
          catalog: target.catalog && { ...target.catalog, table: name.replace(/\W/g, '_') },
          path: `${target.path.replace(/\/$/, '')}/${name.replace(/[^\p{L}\p{N}-]/gu, '_')}`,
        },
      }).catch((cause: Error) =>
        Promise.reject(new Error(`${fullNameOf(table)}: ${cause.message}`, { cause })),
      );
      // Deselect the table, so that a retry after a failure creates only the remaining ingestions.
      setPicked((tables) => tables.filter((each) => each !== table));
    }
  };
  const choose = (chosen: string) => {
    setKind(chosen as SourceKind);
    setPicked([]);
  };

  return (
    <FormDialog title="New ingestion" verb="Start ingesting" save={save} onClose={onClose}>
      <Field label="Source">
        <Choice label="Source" value={kind} options={SOURCE_NAMES} onChange={choose} />
      </Field>
      <fieldset key={kind}>
        <SourceFields kind={kind} />
        {isDatabase(kind) && <TablePicker kind={kind} picked={picked} onPick={setPicked} />}
      </fieldset>
      <h3>{ofDatabase ? 'Hudi tables' : 'Hudi table'}</h3>
      <div className="field-pair">
        <Field
          label={ofDatabase ? 'Folder' : 'Path'}
          hint={
            ofDatabase
              ? 'Each table is created in a folder of its name, inside this one.'
              : 'The table is created here, unless there is one.'
          }
        >
          <input name="path" className="mono" required placeholder="s3://lake/bronze" />
        </Field>
        {ofDatabase ? (
          <Field label="Prefix of the names">
            <input name="prefix" placeholder="None" />
          </Field>
        ) : (
          <TopicTarget />
        )}
        <Field label="Type">
          <select name="type">
            <option value="">Merge-on-read, or as the table is</option>
            <option value="cow">Copy-on-write</option>
          </select>
        </Field>
        <Field label="Profile" hint="It compacts, cleans and archives the table.">
          <ProfileSelect value={profile} onChange={setProfile} />
        </Field>
        <OwnerField />
      </div>
      <LockFields lock={lock} blank="The default lock, or the registered table's" onChange={setLock} />
      <CatalogFields isForMany={ofDatabase} />
    </FormDialog>
  );
}

function targetOf(form: FormData): NewIngestion['target'] {
  return {
    path: requiredTextOf(form, 'path'),
    type: choiceOf<'cow' | undefined>(form, 'type'),
    index: textOf(form, 'index'),
    owner: textOf(form, 'owner'),
    key: listOf(form, 'key'),
    ordering: textOf(form, 'ordering'),
    partitionBy: listOf(form, 'partitionBy'),
    catalog: catalogPlaceIn(form),
  };
}

function TopicTarget() {
  return (
    <>
      <Field label="Name">
        <input name="name" placeholder="The topic's name" />
      </Field>
      <Field label="Key" hint="Columns, with commas between them. A new table needs one.">
        <input name="key" className="mono" />
      </Field>
      <Field label="Ordering field" hint="Of two versions of a key, the greater wins.">
        <input name="ordering" className="mono" placeholder="The later message wins" />
      </Field>
      <Field label="Partition by">
        <input name="partitionBy" className="mono" placeholder="No partitions" />
      </Field>
      <Field label="Index" hint="For a table that exists: its writers' hoodie.index.type.">
        <input name="index" className="mono" placeholder="BLOOM" />
      </Field>
    </>
  );
}
