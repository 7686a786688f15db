import { parentPort } from 'node:worker_threads';
import { finishFile, type FileTarget } from './finish-file.ts';

// The program of a finisher's thread. A failure ends it.
parentPort?.on('message', ({ stagedPath, target }: { stagedPath: string; target: FileTarget }) => {
  void finishFile(stagedPath, target).then((finished) => parentPort?.postMessage(finished));
});
