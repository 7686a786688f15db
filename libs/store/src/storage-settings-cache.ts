import { prefixSettingsSchema, type PrefixSettings } from '@laketender/contracts/storages';
import type { StorageRepository } from './repositories/storage-repository.ts';
import type { StorageRow } from './rows/models.ts';
import type { Keyring } from './encryption/keyring.ts';

/** How long another replica's change can take to be in force. */
const FRESH_MS = 1000;

/** The decrypted settings of all storage prefixes, as each request to a store needs them. */
export class StorageSettingsCache {
  private reading: { entries: Promise<PrefixSettings[]>; until: number } | undefined;
  /** By what is stored. An entry that has not changed stays the same object, so that its clients are kept. */
  private decrypted = new Map<string, PrefixSettings>();

  constructor(
    private readonly storages: StorageRepository,
    private readonly keyring: Keyring,
  ) {}

  readonly current = (): Promise<PrefixSettings[]> => {
    if (!this.reading || performance.now() > this.reading.until)
      this.reading = { entries: this.read(), until: performance.now() + FRESH_MS };
    return this.reading.entries;
  };

  /** Puts this process's own change in force at once. */
  forget(): void {
    this.reading = undefined;
  }

  decrypt({ name, prefix, settings }: StorageRow): PrefixSettings {
    return prefixSettingsSchema.parse({
      name,
      prefix,
      settings: JSON.parse(this.keyring.decrypt(settings, 'storage setting')) as unknown,
    });
  }

  private async read(): Promise<PrefixSettings[]> {
    const entries = (await this.storages.list()).map((row) => {
      const key = `${row.name} ${row.prefix} ${row.settings}`;
      return [key, this.decrypted.get(key) ?? this.decrypt(row)] as const;
    });
    this.decrypted = new Map(entries);
    return [...this.decrypted.values()];
  }
}
