import { setImmediate } from 'node:timers/promises';
import { mapConcurrent } from '@laketender/common/concurrency';
import type { UploadGuard } from './upload-guard.ts';

export interface Upload {
  key: string;
  /** Runs the upload through the guard, and returns whether its condition held. */
  run: (guard: UploadGuard) => Promise<boolean>;
}

/** What a batch needs of its fence. */
export interface UploadAnnouncer {
  /** Announces the uploads, runs `sendParts`, and runs `complete` if the fence still stands. */
  announce(
    uploads: { key: string; id: string }[],
    sendParts: () => Promise<void>,
    complete: (checkFenceIfDue: () => Promise<void>) => Promise<void>,
  ): Promise<void>;
  /** Guards one upload by itself. */
  guardOf(key: string): UploadGuard;
}

/** An upload that has its id, and waits for its turn. */
interface BegunUpload {
  key: string;
  id: string;
  sendParts: () => Promise<void>;
  complete: () => Promise<boolean>;
  /** Aborts the upload, unless `complete` was called. */
  drop: () => Promise<unknown>;
}

/** The most uploads that one caller adds to a batch. */
const MAX_SEQUENCE = 32;
const CONCURRENCY = 8;

/** Lets the uploads of calls that are made together share one announcement and one check of the fence. */
export class UploadBatcher {
  private readonly gathered: Upload[][] = [];
  private next: Promise<number[]> | undefined;

  constructor(private readonly fence: UploadAnnouncer) {}

  /** Completes the uploads one after the other, until a condition fails. Returns how many it completed. */
  async putInOrder(uploads: Upload[]): Promise<number> {
    let done = 0;
    while (done < uploads.length) {
      const sequence = uploads.slice(done, done + MAX_SEQUENCE);
      const position = this.gathered.push(sequence) - 1;
      this.next ??= setImmediate().then(() => {
        this.next = undefined;
        return this.run(this.gathered.splice(0));
      });
      const completed = (await this.next)[position]!;
      done += completed;
      if (completed < sequence.length) break;
    }
    return done;
  }

  private async run(sequences: Upload[][]): Promise<number[]> {
    const begun = new Map<Upload, BegunUpload>();
    let counts: number[] = [];
    try {
      await mapConcurrent(CONCURRENCY, sequences.flat(), async (upload) =>
        begun.set(upload, await this.begin(upload)),
      );
      const all = [...begun.values()];
      await this.fence.announce(
        all,
        async () => void (await mapConcurrent(CONCURRENCY, all, ({ sendParts }) => sendParts())),
        async (checkFenceIfDue) => {
          counts = await mapConcurrent(CONCURRENCY, sequences, async (sequence) => {
            for (const [position, upload] of sequence.entries()) {
              await checkFenceIfDue();
              if (!(await begun.get(upload)!.complete())) return position;
            }
            return sequence.length;
          });
        },
      );
      return counts;
    } finally {
      await Promise.all([...begun.values()].map(({ drop }) => drop()));
    }
  }

  private begin({ key, run }: Upload): Promise<BegunUpload> {
    return new Promise((resolve, reject) => {
      let isBegun = false;
      const outcome: Promise<boolean> = run(async (id, sendParts, complete) => {
        // An upload that lost a race starts again under a new id, which needs an announcement of its own.
        if (isBegun) return this.fence.guardOf(key)(id, sendParts, complete);
        isBegun = true;
        const hasTurn = await new Promise<boolean>((decide) => {
          const end = (isWanted: boolean): Promise<boolean> => {
            decide(isWanted);
            return outcome;
          };
          resolve({
            key,
            id,
            sendParts,
            complete: () => end(true),
            drop: () => Promise.allSettled([end(false)]),
          });
        });
        if (!hasTurn) throw new Error('its batch has ended');
        await complete();
      });
      outcome.then(() => reject(new Error('the store refused to begin its upload')), reject);
    });
  }
}
