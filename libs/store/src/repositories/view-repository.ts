import type { Masking } from '@laketender/contracts/views';
import type { ViewRow } from '../rows/models.ts';
import { tablesOf, type TeamScope } from '../sql/visibility.ts';
import { Repository, type PageRange } from './repository.ts';

const WITH_TABLE_NAME = { include: { table: { select: { name: true } } } } as const;

export type DetailedView = ViewRow & { table: { name: string } };

export type ViewDefinition = Omit<ViewRow, 'name' | 'masks'> & Pick<Masking, 'masks'>;

/** Guarded views. */
export class ViewRepository extends Repository {
  /** Returns undefined if the name is taken. */
  async create(name: string, definition: ViewDefinition): Promise<DetailedView | undefined> {
    const [row] = await this.db.view.createManyAndReturn({
      data: { name, ...definition },
      skipDuplicates: true,
      ...WITH_TABLE_NAME,
    });
    return row;
  }

  async replace(name: string, data: ViewDefinition): Promise<void> {
    await this.db.view.updateMany({ where: { name }, data });
  }

  find(name: string): Promise<DetailedView | null> {
    return this.db.view.findUnique({ where: { name }, ...WITH_TABLE_NAME });
  }

  list(teams: TeamScope, { after, take }: PageRange): Promise<DetailedView[]> {
    return this.db.view.findMany({
      where: { name: { gt: after }, table: tablesOf(teams) },
      orderBy: { name: 'asc' },
      take,
      ...WITH_TABLE_NAME,
    });
  }

  allOf(tableId: string): Promise<ViewRow[]> {
    return this.db.view.findMany({ where: { tableId } });
  }

  async delete(name: string): Promise<void> {
    await this.db.view.deleteMany({ where: { name } });
  }
}
