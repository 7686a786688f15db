import type { Finding } from '@laketender/contracts/decisions';
import type { AlertQuery } from '@laketender/contracts/events';
import type { AlertRow, TableRow } from '../rows/models.ts';
import { tablesOf, type TeamScope } from '../sql/visibility.ts';
import { Repository, type PageRange } from './repository.ts';

/** The alerts of tables, open and resolved. */
export class AlertRepository extends Repository {
  /** Returns the new alert's id. */
  async open(tableId: string, finding: Finding): Promise<string> {
    return (await this.db.alert.create({ data: { tableId, finding } })).id;
  }

  async resolve(id: string): Promise<void> {
    await this.db.alert.update({ where: { id }, data: { resolvedAt: new Date() } });
  }

  countOpen(): Promise<number> {
    return this.db.alert.count({ where: { resolvedAt: null } });
  }

  /** Lists alerts, newest first. */
  list(
    { state, table, owner }: Pick<AlertQuery, 'state' | 'table' | 'owner'>,
    teams: TeamScope,
    { after, take }: PageRange,
  ): Promise<(AlertRow & { table: Pick<TableRow, 'id' | 'name' | 'owner'> })[]> {
    return this.db.alert.findMany({
      where: {
        id: { lt: after },
        tableId: table,
        table: { owner, AND: tablesOf(teams) },
        resolvedAt: state && (state === 'open' ? null : { not: null }),
      },
      include: { table: { select: { id: true, name: true, owner: true } } },
      orderBy: { id: 'desc' },
      take,
    });
  }
}
