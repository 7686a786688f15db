import type { Design, Sketch } from '@laketender/contracts/derived-work';
import type { Caller } from '@laketender/contracts/tokens';
import type { StoredDefinition } from '@laketender/store/repositories/derivation-repository';
import { Store } from '@laketender/store/store';
import { ConflictException, ForbiddenException, Injectable } from '@nestjs/common';
import { Renames } from '../contents/renames.ts';
import { QueryPool, resultOf } from '../queries/query-pool.ts';

export interface DerivedDefinition extends Design {
  /** The values that are stored in the derivation's database row. */
  columns: StoredDefinition;
  sourceRows: StoredDefinition['sources'];
}

/** Has a query worker analyze a user's SQL, with that user's permissions. */
@Injectable()
export class Designer {
  constructor(
    private readonly store: Store,
    private readonly pool: QueryPool,
    private readonly renames: Renames,
  ) {}

  /**
   * `tableId` is the table that already holds the SQL's result, if any. `assumed` overrides the Avro schemas
   * of sources, keyed by their paths.
   */
  async design(
    sketch: Sketch,
    { name, role, teams }: Caller,
    tableId?: string,
    assumed?: Record<string, string>,
  ): Promise<DerivedDefinition> {
    const order = {
      kind: 'design',
      sketch,
      principal: { role, token: null, teams },
      tableId,
      assumed,
    } as const;
    const design = resultOf(await this.pool.run({ order, owner: `designs of ${name}` }), 'design');
    const sourceRows = [];
    for (const source of design.sources) {
      const table = await this.store.tables.detailsOf({ path: source.location });
      if (!table) throw new ConflictException(`${source.name} is no longer where it was registered.`);
      await this.renames.recordIfMasked(table.id);
      sourceRows.push({
        name: source.name,
        tableId: table.id,
        seenAt: table.changedAt,
        seenWriteAt: table.lastWriteAt,
      });
    }
    const { reads, whyFull, nondeterministic, key } = design;
    const columns = {
      sql: sketch.sql,
      reads: reads ?? [],
      readsAll: !reads,
      sources: sourceRows,
      whyFull,
      nondeterministic,
      key,
    };
    const masked = role === 'admin' ? null : await this.store.masks.maskedColumnReadBy(columns);
    if (masked)
      throw new ForbiddenException(
        `The column ${masked} is masked, so only an admin's ${sketch.kind} can read it.`,
      );
    return { ...design, columns, sourceRows };
  }
}
