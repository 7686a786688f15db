import type { TableRow } from '../rows/models.ts';
import { escapeLike } from '../sql/statements.ts';
import { tablesOf, type TeamScope } from '../sql/visibility.ts';
import { Repository } from './repository.ts';

/** Finds registered tables by where they lie. */
export class TablePathRepository extends Repository {
  all(): Promise<Pick<TableRow, 'id' | 'path'>[]> {
    return this.db.table.findMany({ select: { id: true, path: true } });
  }

  /** The teams' tables at any of these paths. */
  tablesAt(paths: string[], teams: TeamScope): Promise<Pick<TableRow, 'id' | 'name'>[]> {
    return this.db.table.findMany({
      where: { path: { in: paths }, ...tablesOf(teams) },
      select: { id: true, name: true },
    });
  }

  anyTableBelow(folder: string): Promise<Pick<TableRow, 'name' | 'owner'> | null> {
    return this.db.table.findFirst({ where: { path: below(folder) }, select: { name: true, owner: true } });
  }

  ownersAt(paths: string[]): Promise<(string | null)[]> {
    return this.ownersOf({ in: paths });
  }

  ownersBelow(folder: string): Promise<(string | null)[]> {
    return this.ownersOf(below(folder));
  }

  private async ownersOf(path: { in: string[] } | { startsWith: string }): Promise<(string | null)[]> {
    const groups = await this.db.table.groupBy({ by: 'owner', where: { path } });
    return groups.map(({ owner }) => owner);
  }
}

function below(folder: string): { startsWith: string } {
  return { startsWith: `${escapeLike(folder)}/` };
}
