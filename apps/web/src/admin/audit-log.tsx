import { auditOutcomeSchema, type AuditEntry } from '@laketender/contracts/audit';
import { useState, type ReactNode, type SubmitEvent } from 'react';
import { usePageOfAuditLog } from '../api/audit.ts';
import { Choice } from '../components/choice.tsx';
import { CopyBlock } from '../components/copy-block.tsx';
import { CursorGrid, useCursor } from '../components/cursor-grid.tsx';
import { Dialog } from '../components/dialog.tsx';
import { Badge, Empty } from '../components/feedback.tsx';
import { textOf } from '../components/field.tsx';
import { Time } from '../components/figures.tsx';
import type { Column } from '../components/grid.tsx';
import { useUrlFilters } from '../components/url-filters.ts';

const TONES = { succeeded: 'good', denied: 'warn', failed: 'bad', unknown: 'neutral' } as const;
const TEXT_FILTERS = [
  ['actor', 'Actor (exact)'],
  ['action', 'Part of an action'],
  ['target', 'Target (exact)'],
] as const;
const OUTCOMES = Object.fromEntries(auditOutcomeSchema.options.map((outcome) => [outcome, outcome]));

const COLUMNS: Column<AuditEntry>[] = [
  { title: 'When', cell: ({ at }) => <Time iso={at} /> },
  {
    title: 'Who',
    cell: ({ actor: { name, kind, role } }) => (
      <>
        <bdi className="name">{name ?? 'Unknown'}</bdi>
        <small>{role ? `${role} ${kind}` : kind}</small>
      </>
    ),
  },
  {
    title: 'Action',
    cell: ({ action, target }) => (
      <span className="prose">
        <code>{action}</code>
        <small>
          <bdi>{target}</bdi>
        </small>
      </span>
    ),
  },
  {
    title: 'Outcome',
    cell: ({ outcome, detail }) => (
      <>
        <Badge tone={TONES[outcome]}>{outcome}</Badge>
        {detail && <small className="prose">{detail}</small>}
      </>
    ),
  },
];

export function AuditLog(): ReactNode {
  const [filters, setFilter] = useUrlFilters(['actor', 'action', 'target', 'outcome', 'until']);
  const page = usePageOfAuditLog({ ...filters, cursor: useCursor() });
  const [shown, setShown] = useState<AuditEntry>();
  const search = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    for (const [name] of TEXT_FILTERS) setFilter(name, textOf(form, name) ?? '');
    const day = textOf(form, 'until');
    setFilter('until', day ? new Date(`${day}T23:59:59.999`).toISOString() : '');
  };
  const details: Column<AuditEntry> = {
    title: 'Entry',
    cell: (entry) => (
      <button className="link" onClick={() => setShown(entry)}>
        Details
      </button>
    ),
  };
  return (
    <>
      <form className="list-filters" role="search" onSubmit={search}>
        {TEXT_FILTERS.map(([name, label]) => (
          <input
            key={name}
            name={name}
            type="search"
            aria-label={label}
            placeholder={label}
            defaultValue={filters[name]}
          />
        ))}
        <label className="row muted">
          Up to <input name="until" type="date" max="9999-12-30" defaultValue={localDay(filters.until)} />
        </label>
        <Choice
          label="Filter by outcome"
          value={filters.outcome}
          options={{ '': 'Any outcome', ...OUTCOMES }}
          onChange={(outcome) => setFilter('outcome', outcome)}
        />
        <button className="button">Search</button>
      </form>
      <CursorGrid
        label="Audit log"
        page={page}
        columns={[...COLUMNS, details]}
        empty={
          <Empty title="No entry matches">
            <p>The log holds every change, and every attempt at one.</p>
          </Empty>
        }
      />
      {shown && (
        <Dialog title={shown.action} shape="wide" onClose={() => setShown(undefined)}>
          <CopyBlock label="the entry" text={JSON.stringify(shown, null, 2)} />
        </Dialog>
      )}
    </>
  );
}

/** The Swedish locale formats a date as YYYY-MM-DD, which is what a date input takes. */
function localDay(iso: string): string {
  return iso && new Date(iso).toLocaleDateString('sv');
}
