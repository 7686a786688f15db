import { setTimeout as sleep } from 'node:timers/promises';
import { repeat, type Log } from '@laketender/store';
import { openStorage, parseLocation, type TableRoots } from '@laketender/table-format';

const SILENCE_MS = 10_000;
const WATCH_EVERY_MS = 5000;

/** Finds the S3 buckets that hang, so that their jobs keep no slot from the tables that are elsewhere. */
export class BucketWatch {
  /** A verdict stands until its request ends, so a bucket that hangs costs one wait and not one for each job. */
  private readonly verdicts = new Map<string, Promise<boolean>>();

  constructor(
    private readonly roots: TableRoots,
    private readonly log: Log,
  ) {}

  /** Whether a request for this table gets neither an answer nor an error in time. A local disk is not asked. */
  async hangs(path: string): Promise<boolean> {
    const location = parseLocation(path);
    if (location.kind !== 's3') return false;
    return this.verdicts.get(location.bucket) ?? this.ask(location.bucket, path);
  }

  /** Tells `onVerdict` again and again whether the table's bucket hangs, until the returned function is called. */
  watch(path: string, onVerdict: (hangs: boolean) => void): () => void {
    let isWatching = true;
    const round = async () => {
      const hangs = await this.hangs(path);
      if (isWatching) onVerdict(hangs);
    };
    const report = (error: Error) => this.log(`Cannot watch the storage of ${path}: ${error.message}`);
    const loop = repeat(WATCH_EVERY_MS, round, report, { pauseFirst: true });
    return () => {
      isWatching = false;
      void loop.stop();
    };
  }

  private ask(bucket: string, path: string): Promise<boolean> {
    // An error is no hang, and the job will meet and report it.
    const ended = Promise.allSettled([
      this.roots.resolve(path).then((allowed) => openStorage(allowed).stat('.hoodie/hoodie.properties')),
    ]).finally(() => this.verdicts.delete(bucket));
    const verdict = Promise.race([ended.then(() => false), sleep(SILENCE_MS, true, { ref: false })]).then(
      (hangs) => {
        const silence = `The bucket ${bucket} has not answered for ${SILENCE_MS / 1000} s`;
        if (hangs) this.log(`${silence}. Its jobs wait, and take no slot.`, { level: 'error' });
        return hangs;
      },
    );
    this.verdicts.set(bucket, verdict);
    return verdict;
  }
}
