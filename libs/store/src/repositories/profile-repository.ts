import type { ProfileContent } from '@laketender/contracts/profiles';
import { Prisma } from '../generated/client.ts';
import type { ProfileRow, TableRow } from '../rows/models.ts';
import { tablesOf, type TeamScope } from '../sql/visibility.ts';
import { Repository, type PageRange } from './repository.ts';
import type { RevisionRow } from './revision.ts';
import { ScheduleRepository } from './schedule-repository.ts';

/** Profiles, their revisions, and the tables that use them. */
export class ProfileRepository extends Repository {
  private readonly schedules = new ScheduleRepository(this.db, this.announce);

  /** Stores each of these profiles that is not stored yet, with its first revision. */
  async addMissing(profiles: Record<string, ProfileContent>, changedBy: string): Promise<void> {
    const entries = Object.entries(profiles);
    await this.db.profile.createMany({
      data: entries.map(([name, content]) => ({ name, ...content })),
      skipDuplicates: true,
    });
    await this.db.profileRevision.createMany({
      data: entries.map(([name, value]) => ({ name, version: 1, value, changedBy })),
      skipDuplicates: true,
    });
  }

  find(name: string): Promise<ProfileRow | null> {
    return this.db.profile.findUnique({ where: { name } });
  }

  /** Lists one page by name, or all. */
  list(range?: PageRange): Promise<ProfileRow[]> {
    return this.db.profile.findMany({
      where: { name: { gt: range?.after } },
      orderBy: { name: 'asc' },
      take: range?.take,
    });
  }

  /**
   * Saves the revision after `current`, which is 0 for a new profile. Call it in a transaction. Returns false
   * if someone else has saved that revision first.
   */
  async save(name: string, current: number, value: ProfileContent, changedBy: string): Promise<boolean> {
    const version = current + 1;
    const { count } =
      current > 0
        ? await this.db.profile.updateMany({
            where: { name, version: current },
            data: { ...value, version, updatedAt: new Date() },
          })
        : await this.db.profile.createMany({ data: { name, ...value }, skipDuplicates: true });
    if (count === 0) return false;
    await this.db.profileRevision.create({ data: { name, version, value, changedBy } });
    await this.schedules.requestDecisionsOfProfile(name);
    return true;
  }

  async delete(name: string): Promise<void> {
    await this.db.profile.deleteMany({ where: { name } });
  }

  /** Lists a profile's revisions, newest first. */
  revisionsOf(name: string, { after, take }: PageRange<number>): Promise<RevisionRow[]> {
    return this.db.profileRevision.findMany({
      where: { name, version: { lt: after } },
      orderBy: { version: 'desc' },
      take,
    });
  }

  findRevision(name: string, version: number): Promise<RevisionRow | null> {
    return this.db.profileRevision.findUnique({ where: { name_version: { name, version } } });
  }

  /**
   * How many of the teams' tables have each of these profiles as their main one. An unused profile is left
   * out.
   */
  async countTables(names: string[], teams: TeamScope): Promise<Map<string, number>> {
    const where = { profile: { in: names }, ...tablesOf(teams) };
    const groups = await this.db.table.groupBy({ by: ['profile'], where, _count: true });
    return new Map(groups.map(({ profile, _count }) => [profile, _count]));
  }

  anyTableUsing(name: string): Promise<Pick<TableRow, 'name'> | null> {
    return this.db.table.findFirst({ where: tablesUsing(name), select: { name: true } });
  }

  async idsOfTablesUsing(name: string, teams: TeamScope, { after, take }: PageRange): Promise<string[]> {
    const where = { ...tablesUsing(name), ...tablesOf(teams), id: { gt: after } };
    const rows = await this.db.table.findMany({ where, select: { id: true }, orderBy: { id: 'asc' }, take });
    return rows.map(({ id }) => id);
  }

  /** The teams' tables that use the profile and have overrides. */
  tablesOverriding(name: string, teams: TeamScope): Promise<Pick<TableRow, 'name' | 'overrides'>[]> {
    const where = { ...tablesUsing(name), ...tablesOf(teams), NOT: { overrides: { equals: {} } } };
    return this.db.table.findMany({ where, select: { name: true, overrides: true } });
  }
}

/** Returns a filter for the tables that use a profile, all day or for part of the day. */
function tablesUsing(profile: string): Prisma.TableWhereInput {
  return { OR: [{ profile }, { switches: { array_contains: [{ profile }] } }] };
}
