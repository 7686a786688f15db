import type { SettingField, SettingsReader, StorageSettings } from './settings.ts';
import type { WritableStorage } from './storage.ts';

/**
 * One kind of storage. Code outside a provider's folder never tests a scheme or a class: it asks the provider
 * that `storageProviderOf` returns. Except in `normalize`, a `location` is in canonical form.
 */
export interface StorageProvider {
  /** Its name in a sentence such as "does not work on S3". */
  readonly name: string;
  /** The URL schemes that users may give, in lower case. */
  readonly schemes: readonly string[];
  /** Whether locations are paths on this machine, which can lead through symbolic links. */
  readonly isLocal: boolean;
  /**
   * Which of Hudi's locks can keep their file here. A table that we create gets the first, if any. A lock that lives
   * in a server works on every storage.
   */
  readonly locks: readonly FileBasedLock[];
  readonly hadoop: HadoopAccess;
  /** The credentials and options that can be set for a prefix. */
  readonly fields: readonly SettingField[];
  /** Throws a `RefusedError` for settings that cannot work together. */
  checkSettings?(settings: StorageSettings): void;
  /** Returns a location's canonical form, which has no slash at the end. It touches no storage. */
  normalize(location: string): string;
  /** Does no I/O. The storage brings its own fence: see `WritableStorage.fencedBy`. */
  open(location: string, settings: SettingsReader): WritableStorage;
  /**
   * Names the part of the storage that hangs as a whole, such as "The bucket lake". Returns undefined if the
   * location cannot hang.
   */
  failureDomainOf(location: string): string | undefined;
  /**
   * Each `HOST:PORT` that we would call only because the location names it, which the server's security policy
   * must allow.
   */
  serversOf?(location: string, settings: StorageSettings): Promise<string[]>;
}

type FileBasedLock = 'filesystem' | 'storage';

/** How Spark and the table's writers reach a storage, which they do through Hadoop. */
interface HadoopAccess {
  /** The URL under which Hadoop opens a location or a file. */
  urlOf(location: string): string;
  /** The usual ways in which a writer spells a location, once Hudi has replaced any alias of its scheme. */
  spellingsOf(location: string): string[];
  /** The locations that a writer's base path can mean, or none if it is not on this storage. */
  locationsOf(basePath: string): string[];
  /** Hadoop's settings for this storage, without Spark's prefix `spark.hadoop.`. */
  settings(location: string, settings: StorageSettings): Promise<Record<string, string>>;
  /** The variables that Spark needs, for what Hadoop takes from no setting. */
  variables?(settings: StorageSettings): Record<string, string>;
  /** The Java classes that Spark needs, each with advice for when it is missing. */
  readonly classes: Readonly<Record<string, string>>;
  /** Refuses a table in which Hadoop, run by this user, would leave files that its writers cannot change. */
  checkWritable?(location: string): Promise<void>;
}

/** Puts a prefix before the names of Hadoop's settings, and leaves out those that have no value. */
export function hadoopSettingsOf(prefix: string, settings: StorageSettings): Record<string, string> {
  return Object.fromEntries(
    Object.entries(settings).flatMap(([name, value]) => (value ? [[prefix + name, value]] : [])),
  );
}
