import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { errorFrom, type ThreadJob, type ThreadReply } from './job.ts';

export interface ThreadLimits {
  /** How many jobs of this process may run at once. */
  threads: number;
  signal?: AbortSignal | undefined;
}

/** A worker thread cannot run TypeScript, so the built script is used even when running from source. */
const PROGRAM = new URL(
  import.meta.url.endsWith('.ts') ? '../../../../dist/engine-thread.js' : './engine-thread.js',
  import.meta.url,
);
const IDLE_MS = 10_000;
/** Each inflated page is a new buffer, which only a collection frees. A small young generation is collected often. */
const RESOURCE_LIMITS = { maxYoungGenerationSizeMb: 3 };

const idle: { thread: Worker; expiry: NodeJS.Timeout }[] = [];
const waiting: (() => void)[] = [];
let running = 0;

/** Runs a job on a worker thread, once one is free. By the time this rejects, the thread has stopped writing. */
export async function onThread<Input, Output>(
  { name }: ThreadJob<Input, Output>,
  input: Input,
  { threads, signal }: ThreadLimits,
): Promise<Output> {
  if (running < threads) running++;
  else await new Promise<void>((resolve) => waiting.push(resolve));
  try {
    signal?.throwIfAborted();
    const reply = await ask<Output>({ name, input }, signal);
    if ('error' in reply) throw errorFrom(reply.error);
    return reply.output;
  } finally {
    // The place goes straight to the job that has waited longest.
    const next = waiting.shift();
    if (next) next();
    else running--;
  }
}

async function ask<Output>(order: object, signal: AbortSignal | undefined): Promise<ThreadReply<Output>> {
  const spare = idle.pop();
  clearTimeout(spare?.expiry);
  const thread = spare?.thread ?? new Worker(PROGRAM, { execArgv: [], resourceLimits: RESOURCE_LIMITS });
  thread.ref();
  try {
    thread.postMessage(order);
    const [reply] = (await once(thread, 'message', { signal })) as [ThreadReply<Output>];
    keep(thread);
    return reply;
  } catch (error) {
    await thread.on('error', () => {}).terminate();
    signal?.throwIfAborted();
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
