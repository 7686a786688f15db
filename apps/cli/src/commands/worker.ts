import type { Command } from 'commander';
import { withWorkOptions, type WorkFlags } from '../server/flags.ts';

export function registerWorker(program: Command): void {
  const command = program
    .command('worker')
    .description('run jobs, queries, ingestions and refreshes, against DATABASE_URL and REDIS_URL')
    .option('--pool <name>', 'take the jobs of the tables in this pool', 'default');
  withWorkOptions(command).action(async (flags: WorkFlags & { pool: string }) => {
    const { runWorker } = await import('../server/worker-role.ts');
    await runWorker(flags);
  });
}
