import type { Command } from 'commander';
import { withListenOptions, withWorkOptions, type ListenFlags, type WorkFlags } from '../server/flags.ts';

export function registerUp(program: Command): void {
  const command = program
    .command('up')
    .description('run the database, the API, the dashboard and a worker under one command')
    .option('--demo', 'add copies of real Hudi tables, and a sample stream with a pipeline');
  withWorkOptions(withListenOptions(command)).action(
    async (flags: ListenFlags & WorkFlags & { demo?: boolean }) => {
      const { runEmbedded } = await import('../server/embedded.ts');
      await runEmbedded(flags);
    },
  );
}
