import type { StorageRow } from '../rows/models.ts';
import { isUniqueViolation } from '../sql/statements.ts';
import { Repository, type PageRange } from './repository.ts';

/** The settings of storage prefixes, which are passed in and out encrypted. */
export class StorageRepository extends Repository {
  find(name: string): Promise<StorageRow | null> {
    return this.db.storage.findUnique({ where: { name } });
  }

  /** Lists one page by name, or all. */
  list(range?: PageRange): Promise<StorageRow[]> {
    return this.db.storage.findMany({
      where: { name: { gt: range?.after } },
      orderBy: { name: 'asc' },
      take: range?.take,
    });
  }

  /** Returns false if another storage has the prefix. */
  async save({ name, ...data }: StorageRow): Promise<boolean> {
    try {
      await this.db.storage.upsert({ where: { name }, create: { name, ...data }, update: data });
      return true;
    } catch (error) {
      if (isUniqueViolation(error)) return false;
      throw error;
    }
  }

  /** Returns whether the storage existed. */
  async delete(name: string): Promise<boolean> {
    return (await this.db.storage.deleteMany({ where: { name } })).count > 0;
  }
}
