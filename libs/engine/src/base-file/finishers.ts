import { once } from 'node:events';
import { rm, stat } from 'node:fs/promises';
import { Worker } from 'node:worker_threads';
import { finishFile, type FileTarget, type FinishedFile } from './finish-file.ts';

/** A worker thread cannot run TypeScript, so the built script is used even when running from source. */
const PROGRAM = new URL(
  import.meta.url.endsWith('.ts') ? '../../../../dist/finisher-thread.js' : './finisher-thread.js',
  import.meta.url,
);
/** A smaller file is finished in less time than a thread takes to start. */
const LARGE_BYTES = 16 * 1024 * 1024;
const IDLE_MS = 10_000;

const idle: { thread: Worker; expiry: NodeJS.Timeout }[] = [];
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
  if (!isFinishingHere) {
    isFinishingHere = true;
    return here().finally(() => (isFinishingHere = false));
  }
  try {
    return await finishOnOtherThread(stagedPath, target, signal);
  } catch {
    // An error loses its class between threads, so retry on this thread: a lasting fault is thrown again.
    await rm(target.path, { force: true });
    signal?.throwIfAborted();
    return here();
  }
}

/** Runs `finishFile` on a worker thread. By the time this rejects, the thread has stopped writing. */
export async function finishOnOtherThread(
  stagedPath: string,
  { name, path, schema, codec, hasKeys, marksCalendar }: FileTarget,
  signal?: AbortSignal,
): Promise<FinishedFile> {
  const spare = idle.pop();
  clearTimeout(spare?.expiry);
  const thread = spare?.thread ?? new Worker(PROGRAM, { execArgv: [] });
  thread.ref();
  try {
    thread.postMessage({ stagedPath, target: { name, path, schema, codec, hasKeys, marksCalendar } });
    const [finished] = (await once(thread, 'message', { signal })) as [FinishedFile];
    keep(thread);
    return finished;
  } catch (error) {
    await thread.on('error', () => {}).terminate();
    throw error;
  }
}

function keep(thread: Worker): void {
  const expiry = setTimeout(() => {
    idle.splice(idle.indexOf(spare), 1);
    void thread.terminate();
  }, IDLE_MS).unref();
  const spare = { thread, expiry };
  idle.push(spare);
  thread.unref();
}
