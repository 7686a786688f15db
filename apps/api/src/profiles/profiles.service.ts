import type { Page, PageQuery } from '@laketender/contracts/paging';
import {
  OBSERVE,
  profileContentSchema,
  profileNameSchema,
  type Profile,
  type ProfileChange,
  type ProfileContent,
  type Version,
} from '@laketender/contracts/profiles';
import { overridesSchema, type Overrides } from '@laketender/contracts/settings';
import type { Caller } from '@laketender/contracts/tokens';
import { BUILT_IN_PROFILES } from '@laketender/policy/profiles/built-in';
import { profileExpiresMore } from '@laketender/policy/profiles/expiry-rights';
import { contradictionIn, layered, type ProfileSettings } from '@laketender/policy/profiles/resolve';
import type { Prisma, ProfileRow } from '@laketender/store/models';
import { Store } from '@laketender/store/store';
import {
  ConflictException,
  Injectable,
  NotFoundException,
  UnprocessableEntityException,
} from '@nestjs/common';
import { tablesOf, type Teams } from '../auth/teams.ts';
import { keyAfter, toPage } from '../http/paging.ts';
import { expiryRefusal } from './expiry-refusal.ts';
import { pageOfVersions } from './versions.ts';

@Injectable()
export class ProfilesService {
  constructor(private readonly store: Store) {}

  /** Stores each built-in profile only once, so that a new release does not change the profile's values. */
  async storeBuiltIn(): Promise<void> {
    const builtIn = Object.entries(BUILT_IN_PROFILES);
    const { profile, profileRevision } = this.store.db;
    await profile.createMany({
      data: builtIn.map(([name, content]) => ({ name, ...content })),
      skipDuplicates: true,
    });
    await profileRevision.createMany({
      data: builtIn.map(([name, value]) => ({ name, version: 1, value, changedBy: 'Laketender' })),
      skipDuplicates: true,
    });
  }

  async list({ cursor, limit }: PageQuery, caller: Teams): Promise<Page<Profile>> {
    const where = { name: { gt: keyAfter(cursor, profileNameSchema) } };
    const rows = await this.store.db.profile.findMany({ where, orderBy: { name: 'asc' }, take: limit + 1 });
    return toPage(await this.described(rows, caller), limit, ({ name }) => name);
  }

  async get(name: string, caller: Teams = {}): Promise<Profile> {
    const [profile] = await this.described(await this.store.db.profile.findMany({ where: { name } }), caller);
    if (!profile) throw new NotFoundException(`No profile is named "${name}".`);
    return profile;
  }

  /** Creates the profile, or its next version. Saving unchanged content does nothing. */
  async save(name: string, { ifVersion, ...value }: ProfileChange, caller: Caller): Promise<Profile> {
    const row = await this.store.db.profile.findUnique({ where: { name } });
    const current = row?.version ?? 0;
    const changedMeanwhile = new ConflictException(
      `Someone else has changed the profile ${name}. Load it again.`,
    );
    if (ifVersion !== undefined && ifVersion !== current) throw changedMeanwhile;
    if (row && JSON.stringify(contentOf(row)) === JSON.stringify(value)) return this.get(name);
    await this.check(name, value.settings, caller);
    if (caller.role !== 'admin' && profileExpiresMore(row ? contentOf(row).settings : {}, value.settings))
      throw expiryRefusal(caller, ` of the profile ${name}`);

    const version = current + 1;
    await this.store.transaction(async (tx) => {
      const { count } = row
        ? await tx.db.profile.updateMany({
            where: { name, version: current },
            data: { ...value, version, updatedAt: new Date() },
          })
        : await tx.db.profile.createMany({ data: { name, ...value }, skipDuplicates: true });
      if (count === 0) throw changedMeanwhile;
      await tx.db.profileRevision.create({ data: { name, version, value, changedBy: caller.name } });
      await tx.schedules.requestDecisionsOfProfile(name);
    });
    return this.get(name);
  }

  /** Refuses settings that contradict themselves, or the overrides of a table that has the profile. */
  async check(name: string, settings: Overrides, caller: Teams): Promise<void> {
    if (name === OBSERVE)
      throw new ConflictException(
        `The profile ${OBSERVE} runs nothing, and cannot be changed. Make another.`,
      );
    const own = contradictionIn(settings);
    if (own) throw new UnprocessableEntityException(`${own}.`);
    const where = { ...usersOf(name), ...tablesOf(caller), NOT: { overrides: { equals: {} } } };
    for (const table of await this.store.db.table.findMany({
      where,
      select: { name: true, overrides: true },
    })) {
      const combined = contradictionIn(settings, overridesSchema.parse(table.overrides));
      if (combined)
        throw new UnprocessableEntityException(
          `With the overrides of the table "${table.name}", ${combined}.`,
        );
    }
  }

  async remove(name: string): Promise<void> {
    if ((await this.get(name)).builtIn)
      throw new ConflictException(`The profile ${name} is built in, and cannot be deleted.`);
    const user = await this.store.db.table.findFirst({ where: usersOf(name), select: { name: true } });
    if (user)
      throw new ConflictException(
        `The table "${user.name}" still has the profile ${name}. Give it another first.`,
      );
    await this.store.db.profile.deleteMany({ where: { name } });
  }

  async versions(name: string, query: PageQuery): Promise<Page<Version<ProfileContent>>> {
    await this.get(name);
    return pageOfVersions(query, profileContentSchema, (page) =>
      this.store.db.profileRevision.findMany({ ...page, where: { ...page.where, name } }),
    );
  }

  async revert(name: string, version: number, caller: Caller): Promise<Profile> {
    const row = await this.store.db.profileRevision.findUnique({
      where: { name_version: { name, version } },
    });
    if (!row) throw new NotFoundException(`The profile ${name} has no version ${version}.`);
    return this.save(name, profileContentSchema.parse(row.value), caller);
  }

  /**
   * Returns the current settings of all profiles. A deleted profile that a table still names counts as
   * `observe`.
   */
  async current(): Promise<{ settingsOf: ProfileSettings; changedAt: Map<string, number> }> {
    const rows = await this.store.db.profile.findMany();
    const settings = new Map(rows.map((row) => [row.name, contentOf(row).settings]));
    return {
      settingsOf: (name) => settings.get(name) ?? BUILT_IN_PROFILES[OBSERVE]!.settings,
      changedAt: new Map(rows.map(({ name, updatedAt }) => [name, updatedAt.getTime()])),
    };
  }

  private async described(rows: ProfileRow[], caller: Teams): Promise<Profile[]> {
    const where = { profile: { in: rows.map(({ name }) => name) }, ...tablesOf(caller) };
    const counts = await this.store.db.table.groupBy({ by: ['profile'], where, _count: true });
    return rows.map((row) => ({
      name: row.name,
      ...contentOf(row),
      effective: layered(row.name, contentOf(row).settings),
      version: row.version,
      builtIn: Object.hasOwn(BUILT_IN_PROFILES, row.name),
      tables: counts.find(({ profile }) => profile === row.name)?._count ?? 0,
      updatedAt: row.updatedAt.toISOString(),
    }));
  }
}

/** Returns a filter for the tables that use a profile, all day or for part of the day. */
export function usersOf(profile: string): Prisma.TableWhereInput {
  return { OR: [{ profile }, { switches: { array_contains: [{ profile }] } }] };
}

function contentOf({ description, settings }: ProfileRow): ProfileContent {
  return profileContentSchema.parse({ description, settings });
}
