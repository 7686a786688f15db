// `npm test`: builds, and then runs the static checks beside the tests, which spend much of their time waiting.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { build, install } from './set-up.js';

install();
build(['client', 'node', 'web', 'api-types']);

const statuses = await Promise.all([npm('exec', 'vitest', 'run'), checkStatically()]);
process.exitCode = statuses.find((status) => status !== 0) ?? 0;

async function checkStatically() {
  const status = (await npm('run', 'typecheck')) || (await npm('run', 'lint'));
  // The tests' output may have pushed the details out of sight by the end.
  if (status !== 0)
    process.once('exit', () => console.error('`npm run typecheck` or `npm run lint` failed.'));
  return status;
}

async function npm(...args) {
  const [status] = await once(spawn('npm', args, { stdio: ['ignore', 'inherit', 'inherit'] }), 'close');
  return status ?? 1;
}
