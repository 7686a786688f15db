import { stat } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { onThread } from '../threads/pool.ts';
import { FINISH_FILE, finishFile, type FileTarget, type FinishedFile } from './finish-file.ts';

/** A smaller file is finished in less time than a thread takes to start. */
const LARGE_BYTES = 16 * 1024 * 1024;

let isFinishingHere = false;

/**
 * Runs `finishFile`, which keeps one thread busy. The current thread takes small files, and one large file at
 * a time. Each further large file gets a worker thread.
 */
export async function finishOnFreeThread(
  stagedPath: string,
  target: FileTarget,
  signal?: AbortSignal,
): Promise<FinishedFile> {
  const here = (): Promise<FinishedFile> => finishFile(stagedPath, target, signal);
  if ((await stat(stagedPath)).size < LARGE_BYTES) return here();
  if (isFinishingHere) {
    const { name, path, schema, codec, hasKeys, marksCalendar } = target;
    const order = { stagedPath, target: { name, path, schema, codec, hasKeys, marksCalendar } };
    return onThread(FINISH_FILE, order, { threads: availableParallelism(), signal });
  }
  isFinishingHere = true;
  return here().finally(() => (isFinishingHere = false));
}
