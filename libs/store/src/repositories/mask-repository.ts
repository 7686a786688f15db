import { isDeepStrictEqual } from 'node:util';
import type { ColumnRename } from '@laketender/contracts/ingestion-work';
import { observationSchema } from '@laketender/contracts/timeline';
import { masksSchema, type Masking } from '@laketender/contracts/views';
import { z } from 'zod';
import type { Prisma } from '../generated/client.ts';
import { Repository } from './repository.ts';

/** What a derived table reads. */
export interface Reading {
  reads: string[];
  readsAll: boolean;
  sources: { tableId: string }[];
}

/** A `Reading` that names its sources by path, since a path outlives the table's registration. */
const traceSchema = z.object({
  reads: z.array(z.string()),
  readsAll: z.boolean(),
  paths: z.array(z.string()),
});
type Trace = z.infer<typeof traceSchema>;

/** For each column that schema-on-read has renamed, all the names that it has had. */
const renamesSchema = z.array(z.array(z.string()));
type Renames = z.infer<typeof renamesSchema>;

/**
 * What must be hidden from callers below admin, besides a table's rows. With `values`, any text that can
 * quote a row, such as an error. With `names`, also any text that can name a key or a partition.
 */
export type Secrecy = 'values' | 'names';

const WITH_ORIGINS = {
  select: {
    id: true,
    name: true,
    path: true,
    masking: true,
    derivation: { include: { sources: { select: { table: { select: { path: true } } } } } },
  },
} as const;
type Origin = Prisma.TableGetPayload<typeof WITH_ORIGINS>;

/** Stores tables' masks, and follows masked columns into the tables that hold their values. */
export class MaskRepository extends Repository {
  /** A table's own masks, by column. */
  async masksOf(tableId: string): Promise<Masking['masks']> {
    return masksSchema.parse((await this.db.masking.findUnique({ where: { tableId } }))?.masks ?? {});
  }

  /** Replaces a table's masks. */
  async save(tableId: string, masks: Masking['masks']): Promise<void> {
    if (Object.keys(masks).length === 0) await this.db.masking.deleteMany({ where: { tableId } });
    else await this.db.masking.upsert({ where: { tableId }, create: { tableId, masks }, update: { masks } });
  }

  /** The names that a table's masks have, and every other name that is recorded for those columns. */
  async maskedNamesOf(tableId: string): Promise<string[]> {
    const select = { path: true, masking: true };
    const table = await this.db.table.findUnique({ where: { id: tableId }, select });
    return table ? this.maskedNamesIn(table) : [];
  }

  /**
   * Records the names that a table's columns have had, so that a mask under one of them holds under all. A
   * step whose masks were lifted is closed again if it reads a masked column that has a new name.
   */
  async recordRenames(tableId: string, renames: Renames): Promise<void> {
    if (renames.length === 0) return;
    const select = { path: true, masking: true };
    const table = await this.db.table.findUniqueOrThrow({ where: { id: tableId }, select });
    const known = await this.renamesAt(table.path);
    const added = renames.filter((names) => !known.some((each) => isDeepStrictEqual(each, names)));
    if (added.length === 0) return;
    // Steps are closed first, since a rename that is on record closes none.
    await this.closeReadersOf(table.path, namesOfColumns(maskedColumnsOf(table), added));
    await this.addToLineage(renamesKeyOf(table.path), added);
  }

  /** Forgets the renames of an earlier table at this path. */
  async clearRenames(path: string): Promise<void> {
    await this.clearLineage(renamesKeyOf(path));
  }

  /** Whether any table has masks. */
  async anyExist(): Promise<boolean> {
    return (await this.db.masking.count({ take: 1 })) > 0;
  }

  /**
   * Names a masked column whose values can be in the table's rows. Returns null if there is none, or if an
   * admin has lifted the masks for this table.
   */
  async maskedColumnIn(tableId: string): Promise<string | null> {
    const table = await this.db.table.findUnique({ where: { id: tableId }, ...WITH_ORIGINS });
    return table && !table.derivation?.liftsMasks ? this.maskedIn(await this.tracesInto(table)) : null;
  }

  async maskedColumnReadBy(reading: Reading): Promise<string | null> {
    return this.maskedIn(await this.withUpstream([await this.traceOf(reading)]));
  }

  /** Returns the secrecy of each table, by id. A table with nothing to hide is left out. */
  async secrecyOf(ids: string[]): Promise<Map<string, Secrecy>> {
    const found = new Map<string, Secrecy>();
    if (ids.length === 0 || !(await this.anyExist())) return found;
    const candidates = await this.db.$queryRaw<{ id: string }[]>`
      SELECT id FROM tables WHERE id = ANY (${ids}::uuid[]) AND (id IN (SELECT "tableId" FROM maskings)
        OR id IN (SELECT "tableId" FROM derivations) OR path IN (SELECT path FROM lineages))`;
    const where = { id: { in: candidates.map(({ id }) => id) } };
    for (const table of await this.db.table.findMany({
      where,
      select: { ...WITH_ORIGINS.select, observation: { select: { summary: true } } },
    })) {
      const masked = (await this.maskedNamesIn(table)).map((name) => name.toLowerCase());
      // Until an observation shows the key and partition columns, assume that any masked column is one.
      const { layoutColumns = masked } = observationSchema.parse(table.observation?.summary);
      const readsMasked = (await this.maskedIn(await this.tracesInto(table))) !== null;
      const hidesNames =
        (readsMasked && !table.derivation?.liftsMasks) ||
        layoutColumns.some((name) => masked.includes(name.toLowerCase()));
      if (hidesNames || readsMasked || masked.length > 0)
        found.set(table.id, hidesNames ? 'names' : 'values');
    }
    return found;
  }

  async hasSecrets(tableId: string): Promise<boolean> {
    return (await this.secrecyOf([tableId])).size > 0;
  }

  /** Whether the column's values are kept from callers below admin. A meta column can repeat any other. */
  async hides(tableId: string, column: string): Promise<boolean> {
    const masked = await this.maskedNamesOf(tableId);
    if (masked.length > 0 && (/^_hoodie/i.test(column) || includes(masked, column))) return true;
    return (await this.maskedColumnIn(tableId)) !== null;
  }

  /**
   * Records that the table at this path holds values from `reading`, so that this is still known when no
   * pipeline step says so any more.
   */
  async recordLineage(path: string, reading: Reading): Promise<void> {
    await this.addToLineage(path, await this.withUpstream([await this.traceOf(reading)]));
  }

  async clearLineage(path: string): Promise<void> {
    await this.db.lineage.deleteMany({ where: { path } });
  }

  /**
   * Redacts the columns that are about to get hidden values, both in the table's masks and in its views. In a
   * table with masks, any new column can be a masked column under another name.
   */
  async followColumns(tableId: string, added: string[], renamed: ColumnRename[]): Promise<void> {
    const select = { path: true, masking: true, views: true };
    const table = await this.db.table.findUniqueOrThrow({ where: { id: tableId }, select });
    const masked = maskedColumnsOf(table);
    const newNamesOf = (isHidden: (name: string) => boolean): string[] =>
      renamed.filter(({ from }) => isHidden(from)).map(({ to }) => to);
    for (const { name, columns, masks } of table.views) {
      const hidden = [...masked, ...Object.keys(masksSchema.parse(masks))];
      const newNames = newNamesOf((from) => includes(hidden, from) || !includes(columns, from));
      const redacted = columns.filter((column) => includes(newNames, column));
      if (redacted.length > 0)
        await this.db.view.updateMany({ where: { name }, data: { masks: withRedacted(masks, redacted) } });
    }
    const redacted = [
      ...added.filter((name) => !includes(masked, name)),
      ...newNamesOf((from) => includes(masked, from)),
    ];
    if (!table.masking || redacted.length === 0) return;
    await this.closeReadersOf(table.path, redacted);
    await this.db.masking.updateMany({
      where: { tableId },
      data: { masks: withRedacted(table.masking.masks, redacted) },
    });
  }

  /**
   * Clears `liftsMasks` on each step that reads these columns, since an admin lifted masks only for the
   * columns that existed then. Repeats after each change, which can show that a later step reads them too.
   */
  private async closeReadersOf(path: string, columns: string[]): Promise<void> {
    for (const table of await this.db.table.findMany({
      where: { derivation: { liftsMasks: true } },
      ...WITH_ORIGINS,
    })) {
      const traces = await this.tracesInto(table);
      if (!columns.some((column) => readsColumn(traces, path, column))) continue;
      await this.db.derivation.updateMany({ where: { tableId: table.id }, data: { liftsMasks: false } });
      return this.closeReadersOf(path, columns);
    }
  }

  private async addToLineage(key: string, entries: Trace[] | Renames): Promise<void> {
    await this.db.$executeRaw`
      INSERT INTO lineages (path, readings) VALUES (${key}, ${JSON.stringify(entries)}::jsonb)
      ON CONFLICT (path) DO UPDATE SET readings = (
        SELECT jsonb_agg(DISTINCT each) FROM jsonb_array_elements(lineages.readings || excluded.readings) AS each)`;
  }

  private async renamesAt(path: string): Promise<Renames> {
    const lineage = await this.db.lineage.findUnique({ where: { path: renamesKeyOf(path) } });
    return renamesSchema.parse(lineage?.readings ?? []);
  }

  private async maskedNamesIn(table: Pick<Origin, 'path' | 'masking'>): Promise<string[]> {
    const masked = maskedColumnsOf(table);
    if (masked.length === 0) return [];
    return [...new Set([...masked, ...namesOfColumns(masked, await this.renamesAt(table.path))])];
  }

  private async traceOf({ reads, readsAll, sources }: Reading): Promise<Trace> {
    const where = { id: { in: sources.map(({ tableId }) => tableId) } };
    const tables = await this.db.table.findMany({ where, select: { path: true }, orderBy: { path: 'asc' } });
    return { reads, readsAll, paths: tables.map(({ path }) => path) };
  }

  private async tracesInto(table: Origin): Promise<Trace[]> {
    return this.withUpstream(await this.ownTracesOf(table), new Set([table.path]));
  }

  private async ownTracesOf({ path, derivation }: Origin): Promise<Trace[]> {
    const lineage = await this.db.lineage.findUnique({ where: { path } });
    const past = traceSchema.array().parse(lineage?.readings ?? []);
    if (!derivation) return past;
    const { reads, readsAll, sources } = derivation;
    return [{ reads, readsAll, paths: sources.map(({ table }) => table.path) }, ...past];
  }

  /**
   * Adds the traces of the sources, and of their sources in turn, up to any table whose masks
   * an admin has lifted.
   */
  private async withUpstream(traces: Trace[], seen = new Set<string>()): Promise<Trace[]> {
    const all = [...traces];
    // The loop also visits the traces that it appends to `all`.
    for (const { paths } of all) {
      const unseen = paths.filter((path) => !seen.has(path));
      for (const path of unseen) seen.add(path);
      for (const table of await this.db.table.findMany({ where: { path: { in: unseen } }, ...WITH_ORIGINS }))
        if (!table.derivation?.liftsMasks) all.push(...(await this.ownTracesOf(table)));
    }
    return all;
  }

  private async maskedIn(traces: Trace[]): Promise<string | null> {
    const paths = traces.flatMap((trace) => trace.paths);
    if (paths.length === 0) return null;
    const where = { path: { in: paths }, masking: { isNot: null } };
    for (const table of await this.db.table.findMany({
      where,
      select: { path: true, name: true, masking: true },
    })) {
      const column = (await this.maskedNamesIn(table)).find((each) => readsColumn(traces, table.path, each));
      if (column !== undefined) return `${column} of ${table.name}`;
    }
    return null;
  }
}

/** The key of a table's renames among the lineages. A table's path is absolute or a URL, so none is like it. */
function renamesKeyOf(path: string): string {
  return `columns of ${path}`;
}

/** Returns all the names of the renamed columns that have had one of these names. */
function namesOfColumns(columns: string[], renames: Renames): string[] {
  return renames.filter((names) => names.some((name) => includes(columns, name))).flat();
}

function readsColumn(traces: Trace[], path: string, column: string): boolean {
  return traces.some(
    ({ reads, readsAll, paths }) => paths.includes(path) && (readsAll || includes(reads, column)),
  );
}

function includes(columns: string[], name: string): boolean {
  return columns.some((column) => column.toLowerCase() === name.toLowerCase());
}

function withRedacted(masks: unknown, columns: string[]): Prisma.InputJsonObject {
  const kept = Object.entries(masksSchema.parse(masks)).filter(([name]) => !includes(columns, name));
  return Object.fromEntries([...kept, ...columns.map((name) => [name, 'redact'] as const)]);
}

function maskedColumnsOf({ masking }: Pick<Origin, 'masking'>): string[] {
  return Object.keys(masksSchema.parse(masking?.masks ?? {}));
}
