import type { z } from 'zod';
import type { LockModule } from '#node/lock';

/**
 * All that Laketender knows of one of Hudi's lock providers. The dashboard and the policy read it too, so it
 * imports nothing of Node: `load` brings in the code that takes the lock. A `Spec` is the lock as its operator
 * declares it, and as it is stored.
 */
export interface LockProvider<
  Schema extends z.ZodType<{ provider: string }>,
  Spec = z.infer<Schema>,
  Field = FieldOf<Spec>,
> {
  readonly name: z.infer<Schema>['provider'];
  /** The spec's schema, for the REST API and the database. */
  readonly schema: Schema;
  /** The lock's form in `--lock`, or null if its name is enough. */
  readonly url: LockUrl<Spec> | null;
  readonly form: LockForm<Field>;
  /** Null unless the writers' lock is a file. */
  readonly file: LockFile<FieldOf<Spec>> | null;
  /** Null only for the lock that says that there are no writers. */
  readonly writers: WriterLocking<Spec> | null;
  /** Throws a `RefusedError` for a spec whose fields are malformed. */
  validate?(spec: Spec): void;
  /** Each `HOST:PORT` that taking the lock connects to, which the server's security policy must allow. */
  serversOf(spec: Spec): string[];
  /** Imports the code that takes the lock, by a path that starts with `#node/`. */
  load(): Promise<LockModule<Spec>>;
}

/** The name of one of a spec's own fields. */
type FieldOf<Spec> = Spec extends unknown ? Exclude<keyof Spec, 'provider'> : never;

interface LockUrl<Spec> {
  /** What comes before `://`. */
  readonly scheme: string;
  /** For help texts. */
  readonly syntax: string;
  /** Only splits the URL, since the result goes through `validate`. */
  parse(url: string): Spec;
}

interface LockForm<Field> {
  /** What a table's page calls the lock. */
  readonly label: string;
  /** The text of its option in the form, if that is not `label`. */
  readonly option?: string;
  readonly hint: string;
  readonly fields: readonly {
    name: Field;
    label: string;
    hint: string;
    placeholder: string;
    isRequired: boolean;
  }[];
}

/** A lock that is a file works only on a storage whose provider lists the lock's name. */
interface LockFile<Field> {
  /** The file's default path in the table. The doctor looks there for writers that take this lock. */
  readonly path: string;
  /** The field that can name a folder for the file. `--lock-path` sets it, and the table roots confine it. */
  readonly folderField?: Field;
  /** Says why the lock does not work on the storage of this name, and what to declare in its place. */
  refusalOn(storage: string): string;
}

/** How Hudi's writers take the lock. */
interface WriterLocking<Spec> {
  /** The settings that make a writer take this lock, `hoodie.write.lock.provider` first. */
  settings(spec: Spec, writer: { isFlink: boolean }): Record<string, string>;
  /** What else a writer needs, such as a release of Hudi. */
  notes(spec: Spec): string[];
  /** Checks a writer's other lock settings, once it is known to name the right provider class. */
  check(spec: Spec, writer: CheckedWriter): LockMismatch[];
  /** Whether we also exclude a Flink job that names no provider, and so takes Flink's default lock. */
  coversFlinksDefault?(spec: Spec, tablePath: string): boolean;
  /** Whether each of a writer's attempts waits for the lock. Otherwise it fails at once. */
  readonly waitsInAttempt: boolean;
  /** Whether a writer that gives up waiting deletes the holder's lock. */
  readonly isDeletedOnTimeout: boolean;
}

export interface CheckedWriter {
  settings: ReadonlyMap<string, string>;
  isFlink: boolean;
  tablePath: string;
}

/** A setting that a writer must change. By default it is an error, and says that the locks would differ. */
export interface LockMismatch {
  setting: string;
  /** By default, the value that `settings` gives. */
  wanted?: string;
  summary?: string;
  severity?: 'error' | 'warning';
}
