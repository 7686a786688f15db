import { discoverySettingsSchema } from '@laketender/contracts/discoveries';
import { TableRoots } from '@laketender/security/table-roots';
import { Store } from '@laketender/store/store';
import { ForbiddenException, Injectable } from '@nestjs/common';
import { mayHave, type Teams } from '../auth/teams.ts';
import { applyRules } from './discovery-rules.ts';
import { parentsOf } from './new-tables.ts';

/** Keeps a caller who is confined to teams out of the folders of other teams. */
@Injectable()
export class TeamPaths {
  constructor(
    private readonly store: Store,
    private readonly roots: TableRoots,
  ) {}

  /**
   * Refuses a resolved path for a table or an export if it overlaps another team's folders. The error does
   * not name that team.
   */
  async checkFolder(path: string, caller: Teams): Promise<void> {
    if (!caller.teams) return;
    const owners = [
      ...(await this.store.tablePaths.ownersAt([...parentsOf(path), path])),
      ...(await this.store.tablePaths.ownersBelow(path)),
      ...(await this.ownersByDiscovery(path)),
    ];
    refuseOthers(path, owners, caller);
  }

  /** Refuses a lock folder inside another team's table. The folder may lie above the tables of many teams. */
  async checkLock(path: string, caller: Teams): Promise<void> {
    if (caller.teams)
      refuseOthers(path, await this.store.tablePaths.ownersAt([...parentsOf(path), path]), caller);
  }

  /**
   * Returns the teams to which discoveries would assign a table at this path. The path belongs to them even
   * before the next scan.
   */
  private async ownersByDiscovery(path: string): Promise<string[]> {
    const owners: string[] = [];
    for (const { settings } of await this.store.discoveries.list()) {
      const { root, rules } = discoverySettingsSchema.parse(settings);
      if (root === undefined) continue;
      const base = `${(await this.roots.resolve(root).catch(() => root)).replace(/\/$/, '')}/`;
      if (!`${path}/`.startsWith(base)) continue;
      const { owner } = applyRules(rules, path.slice(base.length)).settings;
      if (owner) owners.push(owner);
    }
    return owners;
  }
}

function refuseOthers(path: string, owners: (string | null)[], caller: Teams): void {
  if (!owners.every((owner) => mayHave(caller, owner)))
    throw new ForbiddenException(`${path} is not a place for the caller's teams.`);
}
