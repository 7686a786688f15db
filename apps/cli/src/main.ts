import { Command } from 'commander';
import { registerApi } from './commands/api.ts';
import { registerUp } from './commands/up.ts';
import { registerWorker } from './commands/worker.ts';

const program = new Command('laketender');
registerUp(program);
registerApi(program);
registerWorker(program);

await program.parseAsync().catch((error: Error & { exitStatus?: number }) => {
  console.error(error.message);
  process.exitCode = error.exitStatus ?? 1;
});
