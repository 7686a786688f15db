import { discoverySettingsSchema } from '@laketender/contracts/discoveries';
import {
  GLUE_SECRETS,
  metastoreSettingsSchema,
  type MetastoreSettings,
  type MetastoreView,
} from '@laketender/contracts/metastores';
import type { Page, PageQuery } from '@laketender/contracts/paging';
import { slugSchema } from '@laketender/contracts/text';
import type { Caller } from '@laketender/contracts/tokens';
import type { Metastore } from '@laketender/metastores/metastore';
import { checkMetastore, openMetastore } from '@laketender/metastores/open-metastore';
import { OutboundHosts } from '@laketender/security/outbound-hosts';
import type { MetastoreRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import {
  ConflictException,
  Injectable,
  NotFoundException,
  UnprocessableEntityException,
} from '@nestjs/common';
import { pageRangeOf, toPage } from '../http/paging.ts';

@Injectable()
export class MetastoresService {
  constructor(
    private readonly store: Store,
    private readonly outbound: OutboundHosts,
  ) {}

  async list({ cursor, limit }: PageQuery, caller: Caller): Promise<Page<MetastoreView>> {
    const rows = await this.store.metastores.list(pageRangeOf({ cursor, limit }, slugSchema));
    return toPage(
      rows.map((row) => this.toView(row, caller)),
      limit,
      ({ name }) => name,
    );
  }

  async get(name: string, caller: Caller): Promise<MetastoreView> {
    const row = await this.store.metastores.find(name);
    if (!row) throw new NotFoundException(noSuchMetastore(name));
    return this.toView(row, caller);
  }

  async save(name: string, given: MetastoreSettings, caller: Caller): Promise<MetastoreView> {
    const old = await this.store.metastores.find(name);
    const settings = withKeptSecrets(given, old && this.decrypt(old));
    checkMetastore(settings, this.outbound);
    const row = {
      name,
      settings: this.store.secrets.keyring.encrypt(JSON.stringify(settings), 'metastore setting'),
    };
    await this.store.metastores.save(row);
    await this.store.catalogSyncs.retryFailing(name);
    return this.toView(row, caller);
  }

  async remove(name: string): Promise<void> {
    const discoveries = await this.store.discoveries.list();
    const user = discoveries.find(
      ({ settings }) => discoverySettingsSchema.parse(settings).metastore === name,
    );
    if (user)
      throw new ConflictException(`The discovery ${user.name} reads this metastore. Delete that first.`);
    if (!(await this.store.metastores.delete(name))) throw new NotFoundException(noSuchMetastore(name));
  }

  /** The settings of a metastore that a request's body names. */
  async settingsOf(name: string): Promise<MetastoreSettings> {
    const row = await this.store.metastores.find(name);
    if (!row) throw new UnprocessableEntityException(noSuchMetastore(name));
    return this.decrypt(row);
  }

  /** The caller must `close` it. */
  async open(name: string): Promise<Metastore> {
    return openMetastore(await this.settingsOf(name), this.outbound);
  }

  private decrypt({ settings }: MetastoreRow): MetastoreSettings {
    return metastoreSettingsSchema.parse(
      JSON.parse(this.store.secrets.keyring.decrypt(settings, 'metastore setting')),
    );
  }

  private toView(row: MetastoreRow, { role, teams }: Caller): MetastoreView {
    const { kind, openDatabases, ...rest } = this.decrypt(row);
    const given = Object.entries(role === 'admin' && !teams ? rest : {}).filter(
      (entry): entry is [string, string] => Boolean(entry[1]),
    );
    const isSecret = ([name]: [string, string]): boolean => GLUE_SECRETS.some((secret) => secret === name);
    const settings = Object.fromEntries(given.filter((entry) => !isSecret(entry)));
    return {
      name: row.name,
      kind,
      openDatabases,
      settings,
      secrets: given.filter(isSecret).map(([name]) => name),
    };
  }
}

function withKeptSecrets(given: MetastoreSettings, old: MetastoreSettings | null): MetastoreSettings {
  if (given.kind !== 'glue' || old?.kind !== 'glue') return given;
  return { secretAccessKey: old.secretAccessKey, sessionToken: old.sessionToken, ...given };
}

function noSuchMetastore(name: string): string {
  return `No metastore is named "${name}".`;
}
