import type { Page, PageQuery } from '@laketender/contracts/paging';
import {
  OBSERVE,
  profileContentSchema,
  profileNameSchema,
  type Profile,
  type ProfileChange,
  type ProfileContent,
  type Revision,
} from '@laketender/contracts/profiles';
import { overridesSchema, type Overrides } from '@laketender/contracts/settings';
import type { Caller } from '@laketender/contracts/tokens';
import { BUILT_IN_PROFILES } from '@laketender/policy/profiles/built-in';
import { profileExpiresMore } from '@laketender/policy/profiles/expiry-rights';
import { contradictionIn, layered, type ProfileSettings } from '@laketender/policy/profiles/resolve';
import type { ProfileRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import {
  ConflictException,
  Injectable,
  NotFoundException,
  UnprocessableEntityException,
} from '@nestjs/common';
import type { Teams } from '../auth/teams.ts';
import { pageRangeOf, toPage } from '../http/paging.ts';
import { expiryRefusal } from './expiry-refusal.ts';
import { pageOfRevisions } from './revisions.ts';

export interface CurrentProfiles {
  settingsOf: ProfileSettings;
  changedAt: Map<string, number>;
  versions: Record<string, number>;
}

@Injectable()
export class ProfilesService {
  constructor(private readonly store: Store) {}

  /** Stores each built-in profile only once, so that a new release does not change the profile's values. */
  storeBuiltIn(): Promise<void> {
    return this.store.profiles.addMissing(BUILT_IN_PROFILES, 'Laketender');
  }

  async list({ cursor, limit }: PageQuery, caller: Teams): Promise<Page<Profile>> {
    const rows = await this.store.profiles.list(pageRangeOf({ cursor, limit }, profileNameSchema));
    return toPage(await this.described(rows, caller), limit, ({ name }) => name);
  }

  async get(name: string, caller: Teams = {}): Promise<Profile> {
    const row = await this.store.profiles.find(name);
    const [profile] = row ? await this.described([row], caller) : [];
    if (!profile) throw new NotFoundException(`No profile is named "${name}".`);
    return profile;
  }

  /** Creates the profile, or its next version. Saving unchanged content does nothing. */
  async save(name: string, { ifVersion, ...value }: ProfileChange, caller: Caller): Promise<Profile> {
    const row = await this.store.profiles.find(name);
    const current = row?.version ?? 0;
    const changedMeanwhile = new ConflictException(
      `Someone else has changed the profile ${name}. Load it again.`,
    );
    if (ifVersion !== undefined && ifVersion !== current) throw changedMeanwhile;
    if (row && JSON.stringify(contentOf(row)) === JSON.stringify(value)) return this.get(name);
    await this.check(name, value.settings, caller);
    if (caller.role !== 'admin' && profileExpiresMore(row ? contentOf(row).settings : {}, value.settings))
      throw expiryRefusal(caller, ` of the profile ${name}`);

    if (!(await this.store.transaction((tx) => tx.profiles.save(name, current, value, caller.name))))
      throw changedMeanwhile;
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
    for (const table of await this.store.profiles.tablesOverriding(name, caller.teams)) {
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
    const user = await this.store.profiles.anyTableUsing(name);
    if (user)
      throw new ConflictException(
        `The table "${user.name}" still has the profile ${name}. Give it another first.`,
      );
    await this.store.profiles.delete(name);
  }

  async revisions(name: string, query: PageQuery): Promise<Page<Revision<ProfileContent>>> {
    await this.get(name);
    return pageOfRevisions(query, profileContentSchema, (range) =>
      this.store.profiles.revisionsOf(name, range),
    );
  }

  async revert(name: string, version: number, caller: Caller): Promise<Profile> {
    const row = await this.store.profiles.findRevision(name, version);
    if (!row) throw new NotFoundException(`The profile ${name} has no version ${version}.`);
    return this.save(name, profileContentSchema.parse(row.value), caller);
  }

  /**
   * Returns the current settings of all profiles. A deleted profile that a table still names counts as
   * `observe`.
   */
  async current(): Promise<CurrentProfiles> {
    const rows = await this.store.profiles.list();
    const settings = new Map(rows.map((row) => [row.name, contentOf(row).settings]));
    return {
      settingsOf: (name) => settings.get(name) ?? BUILT_IN_PROFILES[OBSERVE]!.settings,
      changedAt: new Map(rows.map(({ name, updatedAt }) => [name, updatedAt.getTime()])),
      versions: Object.fromEntries(rows.map(({ name, version }) => [name, version])),
    };
  }

  private async described(rows: ProfileRow[], caller: Teams): Promise<Profile[]> {
    const counts = (await this.store.totals.of(['tables'], caller.teams)).byKey('profile');
    return rows.map((row) => ({
      name: row.name,
      ...contentOf(row),
      effective: layered(row.name, contentOf(row).settings),
      version: row.version,
      builtIn: Object.hasOwn(BUILT_IN_PROFILES, row.name),
      tables: counts.get(row.name) ?? 0,
      updatedAt: row.updatedAt.toISOString(),
    }));
  }
}

function contentOf({ description, settings }: ProfileRow): ProfileContent {
  return profileContentSchema.parse({ description, settings });
}
