// `npm test`: builds, and then checks the types beside the tests.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { build, install } from './set-up.js';

install();
build(['client', 'node', 'web', 'api-types']);

// More workers than cores, since many tests spend their time waiting for a service or the disk.
const vitest = ['vitest', 'run', `--maxWorkers=${availableParallelism() + 2}`];
const [tests, types] = await Promise.all([npm('exec', '--', ...vitest), npm('run', 'typecheck')]);
// The tests' output may have pushed the details out of sight.
if (types !== 0) console.error('`npm run typecheck` failed.');
process.exitCode = tests || types;

async function npm(...args) {
  const [status] = await once(spawn('npm', args, { stdio: ['ignore', 'inherit', 'inherit'] }), 'close');
  return status ?? 1;
}
