import { parentPort } from 'node:worker_threads';
import { FINISH_FILE } from './base-file/finish-file.ts';
import { ASSEMBLE_FILE } from './pages/assemble-file.ts';
import { INFLATE_COLUMNS } from './pages/inflate-columns.ts';
import { MOVE_COLUMNS } from './pages/move-columns.ts';
import { serializeError, type ThreadJob } from './threads/job.ts';

// The entry point of the engine's worker threads. No job may import DuckDB, which each thread would load.

const JOBS: ThreadJob<never, unknown>[] = [FINISH_FILE, INFLATE_COLUMNS, MOVE_COLUMNS, ASSEMBLE_FILE];

parentPort?.on('message', ({ name, input }: { name: string; input: never }) => {
  JOBS.find((job) => job.name === name)!
    .run(input)
    .then(
      (output) => parentPort?.postMessage({ output }),
      (error: unknown) => parentPort?.postMessage({ error: serializeError(error) }),
    );
});
