import { setTimeout as sleep } from 'node:timers/promises';
import { LaketenderError } from '@laketender/common/errors';
import type { Logger } from '@laketender/common/log';
import { repeat } from '@laketender/common/repeat';
import type { TableRoots } from '@laketender/security/table-roots';
import { HungMountError } from '@laketender/storage/local/mount-thread-limiter';
import { storageProviderOf } from '@laketender/storage/location';
import { openStorage } from '@laketender/storage/open-storage';

const SILENCE_MS = 10_000;
const WATCH_EVERY_MS = 5000;

/** The message names no location, since the reader of a view sees it too. */
export class SilentStorageError extends LaketenderError {
  constructor() {
    super(`The table's storage has not answered for ${SILENCE_MS / 1000} s.`);
  }
}

/**
 * Detects the S3 buckets and network mounts that hang, so that work on them does not hold the
 * slots that other tables need.
 */
export class StorageWatch {
  /**
   * Whether each bucket or mount hangs. A verdict is kept until its request ends, so a location that hangs
   * costs one wait, and not one for each job.
   */
  private readonly verdicts = new Map<string, Promise<boolean>>();

  constructor(
    private readonly roots: TableRoots,
    private readonly log: Logger,
  ) {}

  /** Whether the storage of any of these tables fails to answer in time. Local disks are not probed. */
  async hangs(paths: string[]): Promise<boolean> {
    const verdicts = paths.map(async (path) => {
      const place = placeOf(path);
      return place !== undefined && (this.verdicts.get(place) ?? this.ask(place, path));
    });
    return (await Promise.all(verdicts)).includes(true);
  }

  async require(paths: string[]): Promise<void> {
    if (await this.hangs(paths)) throw new SilentStorageError();
  }

  /**
   * Runs `work`, and meanwhile calls `onVerdict` periodically with whether storage hangs. `paths` may grow.
   */
  async during<T>(paths: string[], work: () => Promise<T>, onVerdict: (hangs: boolean) => void): Promise<T> {
    let isWatching = true;
    const round = async () => {
      const hangs = await this.hangs(paths);
      if (isWatching) onVerdict(hangs);
    };
    const report = (error: Error) =>
      this.log.warn(`Cannot watch the storage of ${paths[0]}: ${error.message}`);
    const loop = repeat(WATCH_EVERY_MS, round, report, { pauseFirst: true });
    try {
      return await work();
    } finally {
      isWatching = false;
      void loop.stop();
    }
  }

  /**
   * Runs work that can be abandoned, and rejects as soon as its storage hangs. The work's end is not awaited,
   * since a process that is blocked in the kernel may outlive its kill.
   */
  unlessHung<T>(paths: string[], work: (hung: AbortSignal) => Promise<T>): Promise<T> {
    const hung = new AbortController();
    return new Promise((resolve, reject) => {
      const onVerdict = (hangs: boolean): void => {
        if (!hangs) return;
        reject(new SilentStorageError());
        hung.abort();
      };
      this.during(paths, () => work(hung.signal), onVerdict).then(resolve, reject);
    });
  }

  private ask(place: string, path: string): Promise<boolean> {
    // Any other error is not a hang. The work will run into it, and report it.
    const ended = this.roots
      .resolve(path)
      .then((allowed) => openStorage(allowed).stat('.hoodie/hoodie.properties'))
      .then(() => false, isHungMount)
      .finally(() => this.verdicts.delete(place));
    const silence = sleep(SILENCE_MS, 'silent' as const, { ref: false });
    const verdict = Promise.race([ended, silence]).then((outcome) => {
      const line = `${place} has not answered for ${SILENCE_MS / 1000} s. Its work takes no slot.`;
      if (outcome === 'silent') this.log.error(line);
      return outcome !== false;
    });
    this.verdicts.set(place, verdict);
    return verdict;
  }
}

function placeOf(path: string): string | undefined {
  return storageProviderOf(path).failureDomainOf(path);
}

function isHungMount(error: unknown): boolean {
  return error instanceof HungMountError || (error instanceof Error && isHungMount(error.cause));
}
