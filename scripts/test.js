// `npm test`: builds, and then checks the types beside the tests.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { build, install } from './set-up.js';

install();
build(['client', 'node', 'web', 'api-types']);

const [tests, types] = await Promise.all([npm('exec', 'vitest', 'run'), npm('run', 'typecheck')]);
// The tests' output may have pushed the details out of sight.
if (types !== 0) console.error('`npm run typecheck` failed.');
process.exitCode = tests || types;

async function npm(...args) {
  const [status] = await once(spawn('npm', args, { stdio: ['ignore', 'inherit', 'inherit'] }), 'close');
  return status ?? 1;
}
