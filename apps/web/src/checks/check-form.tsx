import type { Check, CheckRule } from '@laketender/contracts/checks';
import { sqlName } from '@laketender/contracts/sql';
import type { Table } from '@laketender/contracts/tables';
import { useState, type ReactNode } from 'react';
import { saveCheck, type CheckSettings } from '../api/checks.ts';
import { Field, listOf, numberOf, requiredTextOf, textOf } from '../components/field.tsx';
import { FormDialog } from '../components/form-dialog.tsx';
import { newName } from '../components/new-name.ts';
import { ColumnInput } from '../sql/name-input.tsx';

type Kind = CheckRule['kind'];

export const KINDS: Record<Kind, string> = {
  notNull: 'Not null',
  unique: 'Unique',
  range: 'Range',
  acceptedValues: 'Accepted values',
  rowCountDrift: 'Row-count drift',
  freshness: 'Freshness',
  sql: 'Custom SQL',
};

interface CheckFormProps {
  table: Table;
  check: Check | undefined;
  others: Check[];
  onClose: () => void;
}

export function CheckForm({ table, check, others, onClose }: CheckFormProps): ReactNode {
  const [kind, setKind] = useState<Kind>(check?.rule.kind ?? 'notNull');
  const save = (form: FormData) =>
    saveCheck(table, check?.name ?? newName(requiredTextOf(form, 'name'), others), {
      rule: ruleIn(form, kind),
      afterCommits: form.has('afterCommits'),
      everyMinutes: numberOf(form, 'everyMinutes'),
      gates: form.has('gates'),
    });
  return (
    <FormDialog title={check ? `Edit ${check.name}` : 'New check'} verb="Save" save={save} onClose={onClose}>
      <div className="field-pair">
        {!check && (
          <Field label="Name">
            <input name="name" required placeholder="has-amount" />
          </Field>
        )}
        <Field label="Rule">
          <select value={kind} onChange={({ target }) => setKind(target.value as Kind)}>
            {Object.entries(KINDS).map(([value, text]) => (
              <option key={value} value={value}>
                {text}
              </option>
            ))}
          </select>
        </Field>
      </div>
      <RuleFields key={kind} table={table.name} kind={kind} rule={check?.rule ?? {}} />
      <div className="field-pair">
        <Field label="Also run every (minutes)">
          <input name="everyMinutes" type="number" min={1} defaultValue={check?.everyMinutes ?? ''} />
        </Field>
        <label className="switch">
          <input type="checkbox" name="afterCommits" defaultChecked={check?.afterCommits ?? true} /> Run after
          commits
        </label>
        <label className="switch">
          <input type="checkbox" name="gates" defaultChecked={check?.gates ?? true} /> A failure blocks gated
          steps and jobs
        </label>
      </div>
    </FormDialog>
  );
}

type Plain = string | number | boolean;
type RuleValues = Record<string, Plain | Plain[] | null | undefined>;

function RuleFields({ table, kind, rule }: { table: string; kind: Kind; rule: RuleValues }) {
  const given = (name: string, separator = ', ') => [rule[name] ?? ''].flat().join(separator);
  const input = (name: string, label: string, more: object = {}, hint?: string) => (
    <Field label={label} hint={hint}>
      <input name={name} defaultValue={given(name)} {...more} />
    </Field>
  );
  const column = (hint?: string) => (
    <Field label="Column" hint={hint}>
      <ColumnInput table={table} name="column" required={!hint} defaultValue={given('column')} />
    </Field>
  );
  const number = { type: 'number', step: 'any', min: 0, required: true };
  if (kind === 'sql') {
    return (
      <Field label="A query for the rows that are wrong" hint="The check passes if it finds none.">
        <textarea
          name="sql"
          className="mono"
          required
          spellCheck={false}
          defaultValue={given('sql') || `SELECT * FROM ${sqlName(table)} WHERE `}
        />
      </Field>
    );
  }
  return (
    <div className="field-pair">
      {['notNull', 'range', 'acceptedValues'].includes(kind) && column()}
      {kind === 'unique' &&
        input('columns', 'Columns', {}, 'Separated by commas. Blank takes the record key.')}
      {kind === 'range' && (
        <>
          {input('min', 'At least')}
          {input('max', 'At most')}
        </>
      )}
      {kind === 'acceptedValues' && (
        <Field label="Values" hint="One on each line.">
          <textarea name="values" required defaultValue={given('values', '\n')} />
        </Field>
      )}
      {kind === 'rowCountDrift' &&
        input('maxPercent', 'Greatest change (%)', number, 'From the count at an earlier write.')}
      {kind === 'freshness' && (
        <>
          {input('maxMinutes', 'Greatest age (minutes)', number)}
          {column('Leave it blank to use the time of the last write.')}
        </>
      )}
    </div>
  );
}

function ruleIn(form: FormData, kind: Kind): CheckSettings['rule'] {
  const column = requiredTextOf(form, 'column');
  switch (kind) {
    case 'notNull':
      return { kind, column };
    case 'unique':
      return { kind, columns: listOf(form, 'columns') };
    case 'range':
      return { kind, column, min: limitIn(form, 'min'), max: limitIn(form, 'max') };
    case 'acceptedValues':
      return { kind, column, values: textOf(form, 'values')?.split('\n') ?? [] };
    case 'rowCountDrift':
      return { kind, maxPercent: Number(form.get('maxPercent')) };
    case 'freshness':
      return { kind, column: textOf(form, 'column'), maxMinutes: Number(form.get('maxMinutes')) };
    case 'sql':
      return { kind, sql: requiredTextOf(form, 'sql') };
  }
}

/**
 * A limit that is not a plain number is sent as text, which the server compares as a value of the column's
 * type.
 */
function limitIn(form: FormData, name: string): string | number | undefined {
  const text = textOf(form, name);
  return text !== undefined && String(Number(text)) === text ? Number(text) : text;
}
