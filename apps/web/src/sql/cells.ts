import type { Answer } from '@laketender/contracts/queries';

export function textOfCell(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

export function isNumeric(type: string | undefined): boolean {
  return /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\([\d, ]+\))$/.test(type ?? '');
}

/**
 * Formats a result as CSV (RFC 4180). A null becomes an empty field. Text that a spreadsheet would run as a
 * formula gets an apostrophe in front.
 */
export function csvOf({ columns, types, rows }: Pick<Answer, 'columns' | 'types' | 'rows'>): string {
  const field = (value: unknown, isText: boolean): string => {
    if (value === null) return '';
    const text = textOfCell(value);
    const safe = isText && /^[=+\-@\t\r]/.test(text) ? `'${text}` : text;
    return safe === '' || /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
  };
  const lines = [
    columns.map((name) => field(name, true)),
    ...rows.map((row) => row.map((value, i) => field(value, !isNumeric(types[i])))),
  ];
  return lines.map((line) => `${line.join(',')}\r\n`).join('');
}
