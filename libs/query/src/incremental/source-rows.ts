import { identifier } from '@laketender/engine/duckdb/sql';
import type { LaterWrite } from '@laketender/table-format/time-travel/bookmark';
import type { Condition } from '../sql/conditions.ts';
import type { Sandbox } from '../sql/sandbox.ts';
import { netOf, type Delta } from './delta.ts';
import { exceptIdentical } from './exact-equality.ts';
import type { RowLoader } from './row-loader.ts';
import { SIGN } from './signed-sides.ts';
import type { SourceInput } from './source-input.ts';

/** The rows of a query's sources, which are copied into the sandbox only when they are asked for. */
export interface SourceRows {
  /** Returns null if the source's rows have not changed. */
  deltaOf(source: number): Promise<Delta | null>;
  /** Returns the name of a view of the source's rows. Rows that fail `only` may be left out. */
  rowsOf(source: number, when: 'now' | 'before', only?: Condition[]): Promise<string>;
}

export class StagedSourceRows implements SourceRows {
  /** How many source rows were added or removed, judging only by the columns that the query reads. */
  changedRows = 0;
  private readonly made = new Map<string, Promise<unknown>>();

  constructor(
    private readonly sandbox: Sandbox,
    private readonly loader: RowLoader,
    private readonly sourceInputs: SourceInput[],
    /** Each source's writes since the last refresh. */
    private readonly writes: LaterWrite[][],
  ) {}

  deltaOf(source: number): Promise<Delta | null> {
    return this.once([source], async () => {
      const sourceInput = this.sourceInputs[source]!;
      const writes = this.writes[source]!;
      if (writes.length === 0) return null;
      const { sourceTable, wanted, blank } = sourceInput;
      const names = sourceInput.columns.map(([name]) => name);
      const tested = wanted.flat().map(({ column }) => column);
      const both = await this.loader.load(
        await sourceTable.sidesOf(writes, [...names, ...tested]),
        [...names, SIGN],
        wanted,
        blank,
      );
      const side = (sign: 1 | -1) => ({
        sign,
        rows: `SELECT ${names.map(identifier).join(', ') || 'true AS "no columns"'} FROM (${both}) WHERE ${identifier(SIGN)} = ${sign}`,
      });
      const net = await netOf(this.sandbox, side(1).rows, [side(1), side(-1)]);
      this.changedRows += net.rows;
      return net.rows > 0 ? net : null;
    });
  }

  async rowsOf(source: number, when: 'now' | 'before', only: Condition[] = []): Promise<string> {
    const delta = when === 'before' ? await this.deltaOf(source) : null;
    return this.once([source, delta, only], async () => {
      const sourceInput = this.sourceInputs[source]!;
      const name = this.sandbox.newName('rows');
      const rows = delta
        ? `(${await exceptIdentical(this.sandbox, identifier(await this.rowsOf(source, 'now', only)), 'EXCEPT ALL', identifier(delta.plus))})
           UNION ALL FROM ${identifier(delta.minus)}`
        : await this.load(sourceInput, only);
      await this.sandbox.run(`CREATE VIEW ${identifier(name)} AS ${rows}`);
      return name;
    });
  }

  private async load(
    { sourceTable, columns, wanted, blank }: SourceInput,
    only: Condition[],
  ): Promise<string> {
    const narrowed = wanted.map((conditions) => [...conditions, ...only]);
    return this.loader.load(
      await sourceTable.now(),
      columns.map(([name]) => name),
      narrowed,
      blank,
    );
  }

  private once<T>(key: unknown[], make: () => Promise<T>): Promise<T> {
    const name = JSON.stringify(key);
    if (!this.made.has(name)) this.made.set(name, make());
    return this.made.get(name) as Promise<T>;
  }
}
