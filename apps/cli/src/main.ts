import type { Service } from '@laketender/contracts/services/declarations';
import { withCleanRefusals } from '@laketender/storage/clean-refusals';
import { Command, CommanderError } from 'commander';
import manifest from '../../../package.json' with { type: 'json' };
import { registerApi } from './commands/api.ts';
import { registerArchive } from './commands/archive.ts';
import { registerClean } from './commands/clean.ts';
import { registerCluster } from './commands/cluster.ts';
import { registerCompact } from './commands/compact.ts';
import { registerDoctor } from './commands/doctor.ts';
import { registerExpire } from './commands/expire.ts';
import { registerInspect } from './commands/inspect.ts';
import { registerMetadata } from './commands/metadata.ts';
import { registerRead } from './commands/read.ts';
import { registerRestore } from './commands/restore.ts';
import { registerRollback } from './commands/rollback.ts';
import { registerSavepoint } from './commands/savepoint.ts';
import { registerTrial } from './commands/trial.ts';
import { registerUp } from './commands/up.ts';
import { registerWorker } from './commands/worker.ts';
import { registerWrite } from './commands/write.ts';

const WRONG_CALL = 2;

/** The command that runs each table service. */
const SERVICE_COMMANDS: Record<Service, (program: Command) => void> = {
  compaction: registerCompact,
  clustering: registerCluster,
  cleaning: registerClean,
  archival: registerArchive,
  rollback: registerRollback,
  restore: registerRestore,
  savepoint: registerSavepoint,
  'savepoint-deletion': registerSavepoint,
  expiry: registerExpire,
  metadata: registerMetadata,
  trial: registerTrial,
  repair: registerDoctor,
};

const program = new Command('laketender')
  .description('Table services for Apache Hudi, away from the writers.')
  .version(manifest.version)
  .addHelpText(
    'after',
    '\nExit status: 0 done or nothing to do, 1 failed, 2 wrong call, 3 refused with nothing written.',
  )
  // `console.log` does not fail when the reader closes the output early, as `head` does.
  .configureOutput({ writeOut: (text) => console.log(text.replace(/\n$/, '')) })
  .showHelpAfterError('Add --help to see the usage.')
  .exitOverride();
for (const register of new Set([
  registerUp,
  registerInspect,
  registerRead,
  registerWrite,
  ...Object.values(SERVICE_COMMANDS),
  registerApi,
  registerWorker,
])) {
  register(program);
}

// A server command needs no `withCleanRefusals`: it runs each job in a child process, which calls that.
const run = (): Promise<Command> => program.parseAsync();
const isServer = ['up', 'api', 'worker'].includes(process.argv[2] ?? '');

await (isServer ? run() : withCleanRefusals(run)).catch((error: Error & { exitStatus?: number }) => {
  if (error instanceof CommanderError) {
    // Commander has printed its message already.
    process.exitCode = error.exitCode === 0 ? 0 : WRONG_CALL;
    return;
  }
  console.error(error.message);
  process.exitCode = error.exitStatus ?? 1;
});
