import { isDeepStrictEqual } from 'node:util';
import {
  discoverySettingsSchema,
  scanSchema,
  type Discovery,
  type DiscoveryPreview,
  type DiscoverySettings,
} from '@laketender/contracts/discoveries';
import type { Page, PageQuery } from '@laketender/contracts/paging';
import { OBSERVE } from '@laketender/contracts/profiles';
import { slugSchema } from '@laketender/contracts/text';
import type { Caller } from '@laketender/contracts/tokens';
import { lockProviderOf } from '@laketender/locks/lock-spec';
import { checkLockSpec } from '@laketender/locks/open-lock';
import { TableRoots } from '@laketender/security/table-roots';
import { storageProviderOf } from '@laketender/storage/location';
import type { DiscoveryRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import { Injectable, NotFoundException, UnprocessableEntityException } from '@nestjs/common';
import { pageRangeOf, toPage } from '../http/paging.ts';
import { MetastoresService } from '../metastores/metastores.service.ts';
import { TablePolicies } from '../profiles/table-policies.ts';
import { checkWriter } from '../tables/check-writer.ts';
import { withNamedEngine } from '../tables/discovery-rules.ts';
import { Scanner } from './scanner.ts';

@Injectable()
export class DiscoveriesService {
  constructor(
    private readonly store: Store,
    private readonly roots: TableRoots,
    private readonly policies: TablePolicies,
    private readonly scanner: Scanner,
    private readonly metastores: MetastoresService,
  ) {}

  async list({ cursor, limit }: PageQuery): Promise<Page<Discovery>> {
    const rows = await this.store.discoveries.list(pageRangeOf({ cursor, limit }, slugSchema));
    return toPage(rows.map(toDiscovery), limit, ({ name }) => name);
  }

  async get(name: string): Promise<Discovery> {
    const row = await this.store.discoveries.find(name);
    if (!row) throw noSuchDiscovery(name);
    return toDiscovery(row);
  }

  async save(name: string, settings: DiscoverySettings, caller: Caller): Promise<Discovery> {
    await this.check(settings);
    await this.checkRole(name, settings, caller);
    await this.store.discoveries.save(name, settings);
    return this.scanNow(name);
  }

  async scanNow(name: string): Promise<Discovery> {
    await this.store.discoveries.requestScan(name);
    return this.get(name);
  }

  async preview(settings: DiscoverySettings): Promise<DiscoveryPreview> {
    await this.check(settings);
    return this.scanner.preview(settings);
  }

  async remove(name: string): Promise<void> {
    if (!(await this.store.discoveries.delete(name))) throw noSuchDiscovery(name);
  }

  /**
   * Checks that the caller's role allows the rules' expiry settings, unless only the scan interval changes. A
   * new root, depth or rule could apply an expiry to more tables.
   */
  private async checkRole(name: string, settings: DiscoverySettings, caller: Caller): Promise<void> {
    const row = await this.store.discoveries.find(name);
    const { everyMinutes } = settings;
    if (row && isDeepStrictEqual({ ...discoverySettingsSchema.parse(row.settings), everyMinutes }, settings))
      return;
    for (const { profile = OBSERVE, overrides = {}, switches = [] } of settings.rules) {
      await this.policies.checkChange(undefined, { profile, overrides, switches }, caller);
      // Also check without overrides: a later rule's overrides can replace those that switch an expiry off.
      await this.policies.checkChange(undefined, { profile, overrides: {}, switches }, caller);
    }
  }

  /** Refuses up front the settings that would otherwise fail for each discovered table. */
  private async check({ root, metastore, rules }: DiscoverySettings): Promise<void> {
    if (metastore !== undefined) await this.metastores.settingsOf(metastore);
    const storage = root === undefined ? undefined : await this.roots.open(root);
    if (storage && storageProviderOf(storage.location).isLocal && !(await storage.stat(''))?.isFolder) {
      throw new UnprocessableEntityException(`${root} is not a folder.`);
    }
    for (const { profile = OBSERVE, overrides = {}, switches = [], lock, writer = {} } of rules) {
      checkWriter(withNamedEngine(writer));
      await this.policies.check({ profile, overrides, switches });
      const resolved = lock && (await this.roots.resolveLock(lock));
      // A metastore's tables can be on any storage.
      if (resolved && storage) checkLockSpec(resolved, storage.location);
      else if (resolved) lockProviderOf(resolved).validate?.(resolved);
    }
  }
}

function toDiscovery({ name, settings, lastScan, nextScanAt }: DiscoveryRow): Discovery {
  const next = new Date(Math.max(nextScanAt.getTime(), Date.now())).toISOString();
  return {
    name,
    ...discoverySettingsSchema.parse(settings),
    lastScan: scanSchema.nullable().parse(lastScan),
    nextScanAt: next,
  };
}

function noSuchDiscovery(name: string): NotFoundException {
  return new NotFoundException(`No discovery is named "${name}".`);
}
