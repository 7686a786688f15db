import { checkSettingsSchema } from '@laketender/contracts/checks';
import type { DerivedKind } from '@laketender/contracts/derived';
import type { Design, Sketch } from '@laketender/contracts/derived-work';
import type { Caller } from '@laketender/contracts/tokens';
import type { Reading } from '@laketender/store/repositories/mask-repository';
import { Store } from '@laketender/store/store';
import { ConflictException, HttpException, Injectable } from '@nestjs/common';
import { mayHave } from '../auth/teams.ts';
import { Designer } from './designer.ts';

interface Step {
  kind: string;
  sql: string;
  key: string[];
  tableId: string;
  table: { name: string; path: string };
}

/** The Avro schemas to assume for some tables, keyed by their paths. */
type Schemas = Record<string, string>;

/**
 * Finds what an edit of a step would break, by binding the SQL of the step's readers against its new columns.
 */
@Injectable()
export class Downstream {
  constructor(
    private readonly store: Store,
    private readonly designer: Designer,
  ) {}

  async checkEdit(step: Step, edited: Design, caller: Caller): Promise<void> {
    const hasReaders = await this.store.derivations.hasReaders(step.tableId);
    if (!hasReaders && edited.dropped.length === 0) return;
    const present = await this.tryDesign(step, {}, caller);
    const before = typeof present === 'string' ? null : present;
    if (before?.schema === edited.schema) return;
    const { path } = step.table;
    const lost = lostBetween(before, edited);
    const broken = [
      ...(await this.brokenReaders(
        step,
        before ? { [path]: before.schema } : {},
        { [path]: edited.schema },
        lost,
        caller,
      )),
      ...(await this.viewsAndChecksOf(step.tableId, lost)),
    ];
    if (broken.length === 0) return;
    throw new ConflictException(
      `This SQL would break what reads ${step.table.name}. ${[...new Set(broken)].join(' ')} ` +
        'Edit or delete those first. To rename a column, give both names until nothing reads the old one.',
    );
  }

  /**
   * Refuses new SQL that relies on a column that an edit removed from an upstream step. Such a column stays
   * in the step's table, but holds only nulls.
   */
  async checkReads(sketch: Sketch, { reads, sources }: Reading, caller: Caller): Promise<void> {
    const steps = await this.store.derivations.stepsWriting(sources.map(({ tableId }) => tableId));
    for (const step of steps) {
      const present = await this.tryDesign(step, {}, caller);
      if (typeof present === 'string') continue;
      const read = present.dropped.filter((name) => reads.includes(name.toLowerCase()));
      if (read.length === 0) continue;
      const reader = { ...sketch, table: { name: sketch.name } };
      if (typeof (await this.tryDesign(reader, { [step.table.path]: present.schema }, caller)) === 'string')
        throw new ConflictException(
          `The step ${step.table.name} no longer gives ${read.join(', ')}, so this SQL would find only null there.`,
        );
    }
  }

  private async brokenReaders(
    source: Step,
    before: Schemas,
    after: Schemas,
    lost: string[],
    caller: Caller,
  ): Promise<string[]> {
    const readers = await this.store.derivations.readersOf(source.tableId, undefined);
    const broken: string[] = [];
    for (const reader of readers) {
      const kind = reader.kind === 'pipeline' ? 'step' : 'projection';
      const isOwn = mayHave(caller, reader.table.owner);
      const title = isOwn ? `The ${kind} ${reader.table.name}` : `Another team's ${kind}`;
      const read = lost.filter((name) => reader.reads.includes(name.toLowerCase()));
      const old = await this.tryDesign(reader, before, caller);
      // A reader's SQL may name a table that has since been renamed. It then fails to bind here, but still
      // runs.
      if (typeof old === 'string') {
        const needed = reader.readsAll ? lost : read;
        if (needed.length > 0) broken.push(`${title} reads ${needed.join(', ')}.`);
        continue;
      }
      const now = await this.tryDesign(reader, after, caller);
      if (typeof now === 'string')
        broken.push(
          read.length > 0
            ? `${title} reads ${read.join(', ')}.`
            : `${title} would fail${isOwn ? `: ${now}` : '.'}`,
        );
      else if (lostBetween(old, now).length > 0)
        broken.push(`${title} would lose ${isOwn ? lostBetween(old, now).join(', ') : 'columns'}.`);
      else if (now.schema !== old.schema) {
        const { path } = reader.table;
        broken.push(
          ...(await this.brokenReaders(
            reader,
            { ...before, [path]: old.schema },
            { ...after, [path]: now.schema },
            [],
            caller,
          )),
        );
      }
    }
    return broken;
  }

  private async viewsAndChecksOf(tableId: string, lost: string[]): Promise<string[]> {
    const { views, checks } = this.store;
    const uses = [
      ...(await views.allOf(tableId)).map(({ name, columns }) => ({
        title: `view ${name}`,
        columns,
      })),
      ...(await checks.allOf(tableId)).map(({ name, settings }) => {
        const { rule } = checkSettingsSchema.parse(settings);
        const columns =
          'columns' in rule ? rule.columns : 'column' in rule && rule.column ? [rule.column] : [];
        return { title: `check ${name}`, columns: columns ?? [] };
      }),
    ];
    return uses.flatMap(({ title, columns }) => {
      const read = lost.filter((name) => columns.some((each) => each.toLowerCase() === name.toLowerCase()));
      return read.length > 0 ? `The ${title} reads ${read.join(', ')}.` : [];
    });
  }

  /**
   * Returns the design, or a string that says why the SQL does not bind. It runs with an admin's permissions,
   * but reads no rows, and so reveals only columns.
   */
  private async tryDesign(
    {
      kind,
      sql,
      key = [],
      table,
      tableId,
    }: Pick<Step, 'kind' | 'sql'> & { key?: string[] | undefined; tableId?: string; table: { name: string } },
    schemas: Schemas,
    caller: Caller,
  ): Promise<Design | string> {
    const sketch = { kind: kind as DerivedKind, name: table.name, sql, key, partitionBy: [] };
    try {
      return await this.designer.design(sketch, { name: caller.name, role: 'admin' }, tableId, schemas);
    } catch (error) {
      if (!(error instanceof HttpException) || ![400, 403, 409, 422].includes(error.getStatus())) throw error;
      return error.message.split('\n')[0]!.replace(/\.?$/, '.');
    }
  }
}

function lostBetween(before: Design | null, after: Design): string[] {
  return after.dropped.filter((name) => !before?.dropped.includes(name));
}
