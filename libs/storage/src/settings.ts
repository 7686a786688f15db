import { RefusedError } from '@laketender/common/errors';

/** The credentials and options by which a storage is reached, under the names of its provider's fields. */
export type StorageSettings = Readonly<Record<string, string | undefined>>;

/** Gives a location's current settings. It returns the same object for as long as they are unchanged. */
export type SettingsReader = () => Promise<StorageSettings>;

export interface SettingField {
  readonly name: string;
  readonly label: string;
  readonly hint: string;
  /**
   * A `secret` is never shown again. `urls` are HTTP addresses with commas between them, which the server's
   * security policy must allow. A `switch` is `true` or absent.
   */
  readonly type: 'text' | 'secret' | 'urls' | 'switch';
  /** The variable that gives the field for a location that no prefix covers. */
  readonly variable?: string;
}

/** The settings of all locations at or below a prefix, which is in canonical form. */
export interface PrefixSettings {
  /** The name of the storage entry. */
  name: string;
  prefix: string;
  settings: StorageSettings;
}

type SettingsSource = () => Promise<readonly PrefixSettings[]>;

/** Tables that have the same variables share one object of settings, and so one client. */
const ambientSettings = new Map<string, StorageSettings>();
let source: SettingsSource = () => Promise.resolve([]);

/** Says where this process finds the settings of prefixes. It is asked before each request, so it must be quick. */
export function readSettingsFrom(given: SettingsSource): void {
  source = given;
}

/** Returns the entry with the longest prefix that covers a location. */
export async function entryCovering(location: string): Promise<PrefixSettings | undefined> {
  const covering = (await source()).filter(({ prefix }) => `${location}/`.startsWith(`${prefix}/`));
  return covering.sort((a, b) => b.prefix.length - a.prefix.length)[0];
}

/** Returns a reader of the settings of the entry that covers a location, or else of the fields' variables. */
export function settingsReaderOf(location: string, fields: readonly SettingField[]): SettingsReader {
  let ambient: StorageSettings | undefined;
  return async () => (await entryCovering(location))?.settings ?? (ambient ??= settingsInEnvironment(fields));
}

/** Says in words where settings come from. Those that are only being tried come from nowhere. */
export async function originOf(settings: StorageSettings): Promise<string | undefined> {
  if ([...ambientSettings.values()].includes(settings)) return 'the environment';
  const entry = (await source()).find((each) => each.settings === settings);
  return entry && `the storage "${entry.name}"`;
}

/** Returns a function that builds a client once for each object of settings, and keeps it no longer than that object. */
export function oncePerSettings<T>(
  build: (settings: StorageSettings) => T,
): (settings: StorageSettings) => T {
  const built = new WeakMap<StorageSettings, T>();
  return (settings) => {
    if (!built.has(settings)) built.set(settings, build(settings));
    return built.get(settings) as T;
  };
}

/** Refuses settings that have one of these fields without the others. */
export function requireTogether(settings: StorageSettings, names: string[]): void {
  const missing = names.filter((name) => !settings[name]);
  if (missing.length > 0 && missing.length < names.length)
    throw new RefusedError(`Give ${names.join(' and ')} together: ${missing.join(' and ')} is missing.`);
}

function settingsInEnvironment(fields: readonly SettingField[]): StorageSettings {
  const values = fields.map(({ name, variable }) => [name, variable && process.env[variable]] as const);
  const given = values.filter(([, value]) => value);
  const key = JSON.stringify(given);
  if (!ambientSettings.has(key)) ambientSettings.set(key, Object.fromEntries(given));
  return ambientSettings.get(key)!;
}
