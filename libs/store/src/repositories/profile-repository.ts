import type { ProfileContent } from '@laketender/contracts/profiles';
import { Prisma } from '../generated/client.ts';
import type { ProfileRow, TableRow } from '../rows/models.ts';
import { isOwnedBy, tablesOf, type TeamScope } from '../sql/visibility.ts';
import { Repository, type PageRange } from './repository.ts';
import type { RevisionRow } from './revision.ts';

/** Sorts before the id of every table. */
const NIL_UUID = '00000000-0000-0000-0000-000000000000';

/** A profile that has changed, and how far the scheduler has come through its tables. */
export type ProfilePass = Pick<ProfileRow, 'name' | 'version'> & { passAfter: string };

/** Profiles, their revisions, and the tables that use them. */
export class ProfileRepository extends Repository {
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
   * if someone else has saved that revision first. It writes no table's row, but begins a pass over them.
   */
  async save(name: string, current: number, value: ProfileContent, changedBy: string): Promise<boolean> {
    const version = current + 1;
    const { count } =
      current > 0
        ? await this.db.profile.updateMany({
            where: { name, version: current },
            data: { ...value, version, updatedAt: new Date(), passAfter: NIL_UUID },
          })
        : await this.db.profile.createMany({
            data: { name, ...value, passAfter: NIL_UUID },
            skipDuplicates: true,
          });
    if (count === 0) return false;
    await this.db.profileRevision.create({ data: { name, version, value, changedBy } });
    this.announce('scheduling');
    return true;
  }

  /** The unfinished pass that began first. */
  async nextPass(): Promise<ProfilePass | undefined> {
    const [pass] = await this.db.$queryRaw<ProfilePass[]>`
      SELECT name, version, "passAfter" FROM profiles WHERE "passAfter" IS NOT NULL ORDER BY "updatedAt" LIMIT 1`;
    return pass;
  }

  /** Moves a pass past a table, or with null ends it. A pass that a later change has begun anew stays at its start. */
  async advancePass(pass: ProfilePass, passAfter: string | null): Promise<void> {
    await this.db.profile.updateMany({ where: pass, data: { passAfter } });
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

  anyTableUsing(name: string): Promise<Pick<TableRow, 'name'> | null> {
    return this.db.table.findFirst({ where: tablesUsing(name), select: { name: true } });
  }

  async idsOfTablesUsing(name: string, teams: TeamScope, { after, take }: PageRange): Promise<string[]> {
    const rows = await this.db.$queryRaw<{ id: string }[]>`
      SELECT id FROM tables WHERE id > ${after ?? NIL_UUID}::uuid AND ${usesProfile(Prisma.sql`${name}::text`)} AND ${isOwnedBy(teams)}
      ORDER BY id LIMIT ${take}`;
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

/** Like `tablesUsing`, as a raw SQL condition on a row of `tables`. */
export function usesProfile(profile: Prisma.Sql): Prisma.Sql {
  return Prisma.sql`(tables.profile = ${profile}
    OR switches <> '[]' AND switches @> jsonb_build_array(jsonb_build_object('profile', ${profile})))`;
}
