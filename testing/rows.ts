import { readTable } from '@laketender/engine/read/read-table';
import { openTable } from '@laketender/table-format/table/hudi-table';

export async function readText(path, options = {}) {
  let text = '';
  for await (const piece of readTable(await openTable(path), { format: 'jsonl', ...options })) text += piece;
  return text;
}

/** The table's rows as we read them, in the form of `comparableRows`. */
export async function readRows(path, options = {}) {
  return comparableRows((await readText(path, options)).split('\n').filter(Boolean));
}

/**
 * JSON Lines as sorted objects without the meta columns that a rewrite changes. Longs beyond 2^53 become
 * strings, so that they stay exact.
 */
export function comparableRows(lines) {
  const exact = (line) =>
    line.replace(/"(?:[^"\\]|\\.)*"|-?[\d.eE+-]+/g, (token) =>
      /^-?\d{16,}$/.test(token) ? `"${token}n"` : token,
    );
  const rows = lines.map((line) => {
    const row = JSON.parse(exact(line));
    delete row._hoodie_commit_seqno;
    delete row._hoodie_file_name;
    return row;
  });
  const keyOf = (row) => `${row._hoodie_partition_path}/${row._hoodie_record_key ?? row.id}`;
  return rows.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
}

/** The table's rows without any meta column. */
export async function readValues(path, options = {}) {
  const isData = ([name]) => !name.startsWith('_hoodie');
  return (await readRows(path, options)).map((row) => Object.fromEntries(Object.entries(row).filter(isData)));
}
