import type { Page, PageQuery } from '@laketender/contracts/paging';
import type { StorageKinds, StorageSettingsBody, StorageView } from '@laketender/contracts/storages';
import { slugSchema } from '@laketender/contracts/text';
import { listIn } from '@laketender/hadoop/configuration';
import { OutboundHosts } from '@laketender/security/outbound-hosts';
import { storageProviderOf } from '@laketender/storage/location';
import type { StorageProvider } from '@laketender/storage/provider';
import { STORAGE_PROVIDERS } from '@laketender/storage/registry';
import type { SettingField, StorageSettings } from '@laketender/storage/settings';
import type { StorageRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import {
  BadRequestException,
  ConflictException,
  Injectable,
  NotFoundException,
  UnprocessableEntityException,
} from '@nestjs/common';
import { pageRangeOf, toPage } from '../http/paging.ts';

@Injectable()
export class StoragesService {
  constructor(
    private readonly store: Store,
    private readonly outbound: OutboundHosts,
  ) {}

  kinds(): StorageKinds {
    const items = STORAGE_PROVIDERS.filter(({ fields }) => fields.length > 0).map(
      ({ name, schemes, fields }) => ({
        name,
        schemes: [...schemes],
        fields: fields.map(({ name, label, hint, type }) => ({ name, label, hint, type })),
      }),
    );
    return { items };
  }

  async list({ cursor, limit }: PageQuery): Promise<Page<StorageView>> {
    const rows = await this.store.storages.list(pageRangeOf({ cursor, limit }, slugSchema));
    return toPage(
      rows.map((row) => this.toView(row)),
      limit,
      ({ name }) => name,
    );
  }

  async get(name: string): Promise<StorageView> {
    const row = await this.store.storages.find(name);
    if (!row) throw noSuchStorage(name);
    return this.toView(row);
  }

  async save(name: string, { prefix: given, ...values }: StorageSettingsBody): Promise<StorageView> {
    const provider = storageProviderOf(given);
    if (provider.fields.length === 0)
      throw new UnprocessableEntityException(`${given} is on ${provider.name}, which has no settings.`);
    const prefix = provider.normalize(given);
    const settings = settingsOf(provider, values, await this.storedSettings(name, provider));
    for (const field of provider.fields.filter(({ type }) => type === 'urls'))
      this.checkUrls(field, settings[field.name]);
    provider.checkSettings?.(settings);

    const row = {
      name,
      prefix,
      settings: this.store.secrets.keyring.encrypt(JSON.stringify(settings), 'storage setting'),
    };
    if (!(await this.store.storages.save(row)))
      throw new ConflictException(`Another storage already has the prefix ${prefix}.`);
    await this.putInForce(prefix);
    return this.toView(row);
  }

  async remove(name: string): Promise<void> {
    const { prefix } = await this.get(name);
    if (!(await this.store.storages.delete(name))) throw noSuchStorage(name);
    await this.putInForce(prefix);
  }

  /** A table that could not be read under the old settings is observed again, and does not wait out its backoff. */
  private async putInForce(prefix: string): Promise<void> {
    this.store.storageSettings.forget();
    await this.store.schedules.observeUnreadableBelow(prefix);
  }

  private async storedSettings(name: string, provider: StorageProvider): Promise<StorageSettings> {
    const row = await this.store.storages.find(name);
    return row && storageProviderOf(row.prefix) === provider
      ? this.store.storageSettings.decrypt(row).settings
      : {};
  }

  private checkUrls({ name }: SettingField, urls: string | undefined): void {
    for (const url of listIn(urls)) {
      this.outbound.checkUrl(url);
      const { username, password, search } = new URL(url);
      if (username || password || search)
        throw new UnprocessableEntityException(`${name} may hold no user, password or query.`);
    }
  }

  private toView(row: StorageRow): StorageView {
    const { name: kind, fields } = storageProviderOf(row.prefix);
    const { settings } = this.store.storageSettings.decrypt(row);
    const given = fields.filter(({ name }) => settings[name] !== undefined);
    const shown = given.flatMap(({ name, type }) =>
      type === 'secret' ? [] : [[name, type === 'switch' || settings[name]!] as const],
    );
    const secrets = given.filter(({ type }) => type === 'secret').map(({ name }) => name);
    return { name: row.name, prefix: row.prefix, kind, settings: Object.fromEntries(shown), secrets };
  }
}

/** Checks a request's values against the provider's fields. A secret that it leaves out is taken from `stored`. */
function settingsOf(
  { name: kind, fields }: StorageProvider,
  values: Record<string, string | boolean | null>,
  stored: StorageSettings,
): StorageSettings {
  const names = fields.map(({ name }) => name);
  const unknown = Object.keys(values).find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw new BadRequestException(
      `${kind} has no field ${JSON.stringify(unknown)}. It has ${names.join(', ')}.`,
    );
  const entries = fields.map(({ name, type }): [string, string | undefined] => {
    const value = values[name];
    if (value === undefined) return [name, type === 'secret' ? stored[name] : undefined];
    if (value !== null && typeof value !== (type === 'switch' ? 'boolean' : 'string'))
      throw new BadRequestException(`${name} must be ${type === 'switch' ? 'true or false' : 'text'}.`);
    // A pasted key often ends with a line break.
    return [name, (value && String(value).trim()) || undefined];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

function noSuchStorage(name: string): NotFoundException {
  return new NotFoundException(`No storage is named "${name}".`);
}
