import { useId, useState, type InputHTMLAttributes, type ReactNode } from 'react';
import { useColumnNames } from '../api/sql.ts';
import { useTablesLike } from '../api/tables.ts';

type InputProps = InputHTMLAttributes<HTMLInputElement>;

/** An input for a table's name. On blur it calls `onTable`, if the text is the name of a known table. */
export function TableInput({
  initial = '',
  onTable,
}: {
  initial?: string | undefined;
  onTable: (name: string) => void;
}): ReactNode {
  const [search, setSearch] = useState(initial);
  const names = useTablesLike(search, 10).data?.map(({ name }) => name) ?? [];
  return (
    <InputWithSuggestions
      name="table"
      required
      maxLength={200}
      options={names}
      value={search}
      onChange={({ target }) => setSearch(target.value)}
      onBlur={() => names.includes(search) && onTable(search)}
    />
  );
}

export function ColumnInput({ table, ...input }: InputProps & { table: string }): ReactNode {
  return <InputWithSuggestions maxLength={200} {...input} options={useColumnNames(table)} />;
}

function InputWithSuggestions({ options, ...input }: InputProps & { options: string[] }) {
  const id = useId();
  return (
    <>
      <input autoComplete="off" list={id} {...input} />
      <datalist id={id}>
        {options.map((option) => (
          <option key={option} value={option} />
        ))}
      </datalist>
    </>
  );
}
