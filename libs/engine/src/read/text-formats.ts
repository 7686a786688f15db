export type Cell = string | null;

/** Wide enough for Hudi's file names. */
const WIDEST_COLUMN = 100;
const ROWS_TO_MEASURE = 200;

/**
 * A line of RFC 4180 CSV. A null is an empty field, and an empty string is quoted. Text that a spreadsheet
 * would run as a formula gets an apostrophe in front.
 */
export function csvLine(cells: Cell[], isText: boolean[]): string {
  const fields = cells.map((cell, i) => {
    if (cell === null) return '';
    const isFormula = (isText[i] ?? true) && /^[=+\-@\t\r]/.test(cell) && !/^[+-]\d+(\.\d+)?$/.test(cell);
    const safe = isFormula ? `'${cell}` : cell;
    return safe === '' || /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
  });
  return `${fields.join(',')}\n`;
}

/** Rows in aligned columns, for a terminal. The first rows set the widths; a longer value is never cut. */
export class TextTable {
  private readonly names: string[];
  private waiting: string[][] = [];
  private widths: number[] | undefined;
  private count = 0;

  constructor(names: string[]) {
    this.names = names.map(printable);
  }

  add(rows: Cell[][]): string {
    this.count += rows.length;
    this.waiting = this.waiting.concat(rows.map((row) => row.map(printable)));
    return this.count >= ROWS_TO_MEASURE ? this.flush() : '';
  }

  end(): string {
    return `${this.names.length > 0 ? this.flush() : ''}(${this.count} ${this.count === 1 ? 'row' : 'rows'})\n`;
  }

  private flush(): string {
    let rows = this.waiting;
    this.waiting = [];
    if (!this.widths) {
      const longest = (i: number): number => Math.max(0, ...rows.map((row) => row[i]?.length ?? 0));
      this.widths = this.names.map((name, i) => Math.max(name.length, Math.min(WIDEST_COLUMN, longest(i))));
      rows = [this.names, this.widths.map((width) => '-'.repeat(width)), ...rows];
    }
    const { widths } = this;
    return rows
      .map(
        (row) =>
          `${row
            .map((cell, i) => cell.padEnd(widths[i] ?? 0))
            .join('  ')
            .trimEnd()}\n`,
      )
      .join('');
  }
}

/** Escapes control characters, which would break the line or send commands to the terminal. */
function printable(cell: Cell): string {
  return (
    cell?.replace(/\p{Cc}/gu, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`) ??
    'NULL'
  );
}
