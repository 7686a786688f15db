import type { Table } from '@laketender/contracts/tables';
import { Fragment, useState, type ReactNode, type SubmitEvent } from 'react';
import { usePageOfFeed, type FeedKind } from '../api/rows.ts';
import { useLatestInstants } from '../api/table-contents.ts';
import { Badge, Empty, Loaded, Notice } from '../components/feedback.tsx';
import { choiceOf, Field, textOf } from '../components/field.tsx';
import { Grid, type Column } from '../components/grid.tsx';
import { textOfCell } from '../sql/cells.ts';
import { Cell, Rows } from '../sql/rows.tsx';

type Image = Record<string, unknown> | null;
type Change = { op: keyof typeof OPERATIONS; ts_ms: string; before: Image; after: Image; position: number };
type Range = { feed: FeedKind; since: string | undefined; until?: string | undefined; cursor?: string };

const OPERATIONS = { i: ['insert', 'good'], u: ['update', 'info'], d: ['delete', 'bad'] } as const;

const COLUMNS: Column<Change>[] = [
  { title: 'Commit', cell: ({ ts_ms }) => <span className="mono">{ts_ms}</span> },
  { title: 'Change', cell: ({ op }) => <Badge tone={OPERATIONS[op][1]}>{OPERATIONS[op][0]}</Badge> },
  { title: 'Row', cell: ({ before, after }) => <Cell value={after ?? before} /> },
  {
    title: 'What changed',
    cell: ({ before, after }) => before && after && <Differences before={before} after={after} />,
  },
];

export function Changes({ table }: { table: Table }): ReactNode {
  return (
    <Loaded query={useLatestInstants(table)}>
      {({ items }) => (
        <Feed
          table={table}
          start={items.filter(({ state, kind }) => state === 'completed' && kind === 'write')[1]?.time ?? '0'}
        />
      )}
    </Loaded>
  );
}

/** Shows a table's changes in a range of instants. The initial range covers the last write. */
function Feed({ table, start }: { table: Table; start: string }) {
  const [{ feed, ...range }, setRange] = useState<Range>({ feed: 'changes', since: start });
  const page = usePageOfFeed(table, feed, range);
  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    const next = {
      feed: choiceOf<FeedKind>(form, 'feed'),
      since: textOf(form, 'since'),
      until: textOf(form, 'until'),
    };
    if (JSON.stringify(next) === JSON.stringify({ feed, ...range })) void page.refetch();
    setRange(next);
  };
  return (
    <>
      <form className="card form wide" onSubmit={submit}>
        <div className="field-pair">
          <Field label="Show">
            <select name="feed">
              <option value="changes">Each change, with the row before and after</option>
              <option value="incremental">The rows that were written</option>
            </select>
          </Field>
          <Field label="After" hint="An instant or a time. 0 is the beginning.">
            <input name="since" className="mono" required defaultValue={start} maxLength={40} />
          </Field>
          <Field label="Up to">
            <input name="until" className="mono" placeholder="Now" maxLength={40} />
          </Field>
        </div>
        <div className="row">
          <button className="button">Read</button>
        </div>
      </form>
      <Loaded query={page}>
        {({ items, next, checkpoint, heldBy }) => (
          <>
            {heldBy && (
              <Notice tone="warn">
                Later commits are left out until the pending write {heldBy} has completed or is rolled back.
              </Notice>
            )}
            {items.length === 0 ? (
              <Empty title="Nothing changed in this range" />
            ) : feed === 'changes' ? (
              <Grid
                label="Changes"
                columns={COLUMNS}
                items={items.map((item, position) => ({ ...item, position }) as Change)}
                keyOf={({ position }) => String(position)}
              />
            ) : (
              <Rows
                label="Rows"
                columns={Object.keys(items[0] ?? {})}
                rows={items.map((item) => Object.values(item))}
              />
            )}
            <div className="row end">
              {checkpoint && (
                <span className="muted">
                  The range ends at <span className="mono">{checkpoint}</span>.
                </span>
              )}
              {next && (
                <button className="button" onClick={() => setRange({ feed, ...range, cursor: next })}>
                  Next page
                </button>
              )}
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

function Differences({ before, after }: Record<'before' | 'after', NonNullable<Image>>) {
  const changed = Object.keys(after).filter((name) => textOfCell(before[name]) !== textOfCell(after[name]));
  return (
    <div className="changed-values">
      {changed.map((name) => (
        <Fragment key={name}>
          <bdi className="muted">{name}</bdi>
          <span>
            <Cell value={before[name]} /> → <Cell value={after[name]} />
          </span>
        </Fragment>
      ))}
    </div>
  );
}
