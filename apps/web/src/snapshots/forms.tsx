import type { SnapshotSchedule } from '@laketender/contracts/snapshots';
import { useState, type ReactNode } from 'react';
import { saveSchedule, takeSnapshot } from '../api/snapshots.ts';
import { choiceOf, Field, numberOf, requiredTextOf, textOf } from '../components/field.tsx';
import { FormDialog } from '../components/form-dialog.tsx';
import { ZONE } from '../format.ts';
import { ColumnInput, TableInput } from '../sql/name-input.tsx';

type Unit = SnapshotSchedule['eventTime']['unit'];

export function SnapshotForm({ onClose }: { onClose: () => void }): ReactNode {
  const [table, setTable] = useState('');
  const save = (form: FormData) => {
    const column = textOf(form, 'column');
    const before = textOf(form, 'before');
    if ((column === undefined) !== (before === undefined))
      throw new Error('Give both an event time column and a boundary, or neither.');
    const eventTime = column && before ? { column, before, unit: choiceOf<Unit>(form, 'unit') } : undefined;
    return takeSnapshot({
      name: requiredTextOf(form, 'name'),
      table: requiredTextOf(form, 'table'),
      eventTime,
      keepHours: numberOf(form, 'keepHours'),
    });
  };
  return (
    <FormDialog title="Take a snapshot" verb="Take the snapshot" save={save} onClose={onClose}>
      <div className="field-pair">
        <Field label="Name">
          <input name="name" required maxLength={100} />
        </Field>
        <Field label="Table">
          <TableInput onTable={setTable} />
        </Field>
        <EventColumnFields table={table} hint="Blank pins the table as it is now." />
        <Field label="Boundary" hint="The snapshot has each key's last version before this event time.">
          <input name="before" className="mono" placeholder="2026-03-01T00:00:00Z" maxLength={40} />
        </Field>
        <Field label="Keep for (hours)" hint="Blank keeps it until it is deleted.">
          <input name="keepHours" type="number" min={1} defaultValue={168} />
        </Field>
      </div>
    </FormDialog>
  );
}

interface ScheduleFormProps {
  schedule: SnapshotSchedule | undefined;
  others: SnapshotSchedule[];
  onClose: () => void;
}

export function ScheduleForm({ schedule, others, onClose }: ScheduleFormProps): ReactNode {
  const [table, setTable] = useState(schedule?.table ?? '');
  const save = (form: FormData) => {
    const name = schedule?.name ?? requiredTextOf(form, 'name');
    if (!schedule && others.some((other) => other.name === name))
      throw new Error(`The name ${name} is taken.`);
    return saveSchedule(name, {
      table: requiredTextOf(form, 'table'),
      every: choiceOf<SnapshotSchedule['every']>(form, 'every'),
      timezone: textOf(form, 'timezone'),
      eventTime: { column: requiredTextOf(form, 'column'), unit: choiceOf<Unit>(form, 'unit') },
      latenessMinutes: numberOf(form, 'latenessMinutes'),
      keepHours: numberOf(form, 'keepHours'),
    });
  };
  return (
    <FormDialog
      title={schedule ? `Edit ${schedule.name}` : 'New schedule'}
      verb="Save"
      save={save}
      onClose={onClose}
    >
      <div className="field-pair">
        {!schedule && (
          <Field label="Name" hint="Each snapshot has this name, and its boundary.">
            <input name="name" required pattern="[a-z][a-z0-9_]*" maxLength={60} placeholder="orders_daily" />
          </Field>
        )}
        <Field label="Table">
          <TableInput initial={schedule?.table} onTable={setTable} />
        </Field>
        <EventColumnFields table={table} initial={schedule?.eventTime} isRequired />
        <Field label="Every">
          <select name="every" defaultValue={schedule?.every}>
            <option value="day">Day</option>
            <option value="hour">Hour</option>
          </select>
        </Field>
        <Field label="Time zone">
          <input name="timezone" required defaultValue={schedule?.timezone ?? ZONE} />
        </Field>
        <Field label="Wait for late events (minutes)">
          <input
            name="latenessMinutes"
            type="number"
            required
            min={0}
            defaultValue={schedule?.latenessMinutes ?? 30}
          />
        </Field>
        <Field label="Keep each for (hours)">
          <input name="keepHours" type="number" required min={1} defaultValue={schedule?.keepHours ?? 168} />
        </Field>
      </div>
    </FormDialog>
  );
}

interface EventColumnProps {
  table: string;
  initial?: SnapshotSchedule['eventTime'] | undefined;
  hint?: string;
  isRequired?: boolean;
}

function EventColumnFields({ table, initial, hint, isRequired }: EventColumnProps) {
  return (
    <>
      <Field label="Event time column" hint={hint}>
        <ColumnInput table={table} name="column" required={isRequired} defaultValue={initial?.column} />
      </Field>
      <Field label="Its unit" hint="Only for a Unix timestamp.">
        <select name="unit" defaultValue={initial?.unit}>
          <option value="">None</option>
          <option value="seconds">Seconds</option>
          <option value="millis">Milliseconds</option>
          <option value="micros">Microseconds</option>
        </select>
      </Field>
    </>
  );
}
