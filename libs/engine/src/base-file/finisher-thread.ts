import { parentPort } from 'node:worker_threads';
import { finishFile, type FileTarget } from './finish-file.ts';

// The entry point of a worker thread that runs `finishFile`. A failure ends the thread.
parentPort?.on('message', ({ stagedPath, target }: { stagedPath: string; target: FileTarget }) => {
  void finishFile(stagedPath, target).then((finished) => parentPort?.postMessage(finished));
});
