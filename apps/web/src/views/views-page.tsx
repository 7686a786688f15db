import { sqlName } from '@laketender/contracts/sql';
import type { View } from '@laketender/contracts/views';
import { Plus } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { Link } from 'react-router';
import { useChange } from '../api/change.ts';
import { changeView, createView, deleteView, useViews } from '../api/views.ts';
import { Confirm } from '../components/dialog.tsx';
import { Empty } from '../components/feedback.tsx';
import { Field, listOf, requiredTextOf, textOf } from '../components/field.tsx';
import { FormDialog } from '../components/form-dialog.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { PageHeading } from '../components/shell.tsx';
import { formatCount } from '../format.ts';
import { consoleAddress } from '../sql/console-address.ts';
import { TableInput } from '../sql/name-input.tsx';
import { describeMasks, MaskFields, masksIn } from './mask-fields.tsx';

export function ViewsPage(): ReactNode {
  const [edited, setEdited] = useState<View | 'new'>();
  const remove = useChange(deleteView);
  const columns: Column<View>[] = [
    {
      title: 'View',
      cell: ({ name, table }) => (
        <>
          <bdi className="name">{name}</bdi>
          <small>
            of <bdi>{table}</bdi>
          </small>
        </>
      ),
    },
    {
      title: 'Rows',
      cell: ({ filter }) =>
        filter ? (
          <bdi className="cell mono" title={filter}>
            {filter}
          </bdi>
        ) : (
          'All'
        ),
    },
    {
      title: 'Columns',
      cell: ({ columns, masks }) => (
        <>
          <span title={columns.join(', ')}>{formatCount(columns.length, 'column')}</span>
          <small>
            <bdi className="cell">{describeMasks(masks) || 'no masks of its own'}</bdi>
          </small>
        </>
      ),
    },
    {
      title: 'Granted to',
      cell: ({ grants }) => <bdi className="cell">{grants.join(', ') || 'Nobody'}</bdi>,
    },
    {
      title: 'Actions',
      numeric: true,
      cell: (view) => (
        <span className="actions">
          <Link to={consoleAddress(`SELECT * FROM ${sqlName(view.name)} LIMIT 100`)}>Query</Link>
          <Link to={`/admin?${new URLSearchParams({ tab: 'audit', target: view.name })}`}>Reads</Link>
          <button className="link" onClick={() => setEdited(view)}>
            Edit…
          </button>
          <Confirm
            label="Delete…"
            className="link"
            title="Delete this view?"
            action="Delete the view"
            onConfirm={() => remove.mutateAsync(view.name)}
          >
            Its readers can no longer query <bdi>{view.name}</bdi>. The table stays as it is.
          </Confirm>
        </span>
      ),
    },
  ];
  return (
    <>
      <PageHeading
        title="Guarded views"
        subtitle="A reader sees the rows and columns of the views that are granted to its token, and nothing else."
        actions={
          <button className="button primary" onClick={() => setEdited('new')}>
            <Plus size={16} /> New view
          </button>
        }
      />
      <PagedGrid
        label="Views"
        listing={useViews()}
        columns={columns}
        keyOf={({ name }) => name}
        empty={<Empty title="There are no views" />}
      />
      {edited && (
        <ViewForm view={edited === 'new' ? undefined : edited} onClose={() => setEdited(undefined)} />
      )}
    </>
  );
}

function ViewForm({ view, onClose }: { view: View | undefined; onClose: () => void }) {
  const [table, setTable] = useState(view?.table ?? '');
  const save = (form: FormData) => {
    const grants = textOf(form, 'grants')
      ?.split('\n')
      .map((line) => line.trim())
      .filter(Boolean);
    const settings = {
      table: requiredTextOf(form, 'table'),
      columns: listOf(form, 'columns'),
      filter: textOf(form, 'filter'),
      masks: masksIn(form),
      grants,
    };
    return view
      ? changeView(view.name, settings)
      : createView({ name: requiredTextOf(form, 'name'), ...settings });
  };
  return (
    <FormDialog title={view ? `Edit ${view.name}` : 'New view'} verb="Save" save={save} onClose={onClose}>
      <div className="field-pair">
        {!view && (
          <Field label="Name">
            <input name="name" required maxLength={100} />
          </Field>
        )}
        <Field label="Table">
          <TableInput initial={view?.table} onTable={setTable} />
        </Field>
      </div>
      <Field label="Row filter" hint="An SQL condition on the unmasked row. Blank shows every row.">
        <textarea
          name="filter"
          className="mono"
          spellCheck={false}
          placeholder="team = 'payments'"
          defaultValue={view?.filter ?? ''}
        />
      </Field>
      <Field label="Columns" hint="Separated by commas. Blank takes those that the table has now.">
        <textarea
          name="columns"
          className="mono"
          spellCheck={false}
          defaultValue={view?.columns.join(', ')}
        />
      </Field>
      <MaskFields table={table} initial={view?.masks ?? {}} />
      <Field
        label="Granted to"
        hint="The names of tokens, one on each line. A grant ends when its token is revoked."
      >
        <textarea name="grants" spellCheck={false} defaultValue={view?.grants.join('\n')} />
      </Field>
    </FormDialog>
  );
}
