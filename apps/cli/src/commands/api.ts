import type { Command } from 'commander';
import { withListenOptions, type ListenFlags } from '../server/flags.ts';

export function registerApi(program: Command): void {
  const command = program
    .command('api')
    .description('serve the API and the dashboard, against DATABASE_URL and REDIS_URL');
  withListenOptions(command).action(async (flags: ListenFlags) => {
    const { runApi } = await import('../server/api-role.ts');
    await runApi(flags);
  });
}
