// Runs a Python module in a cached virtual environment: node conformance/python.js MODULE [ARGUMENT...]
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const here = fileURLToPath(new URL('.', import.meta.url));
const cache = resolve(
  process.env.LAKETENDER_CACHE || join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'laketender'),
);
const venv = join(cache, 'venv');
const python = join(venv, 'bin', 'python');
const [module, ...rest] = process.argv.slice(2);

if (!existsSync(join(venv, 'bin', 'pip')) || !existsSync(python)) createEnvironment();
if (module !== 'schemathesis.cli') install('requirements.txt');
if (module === 'schemathesis.cli' || module === 'mypy') install('requirements-openapi.txt');
if (module === 'ruff' || module === 'mypy') install('requirements-lint.txt');

const PYTHONPATH = [resolve(here, '..'), process.env.PYTHONPATH].filter(Boolean).join(delimiter);
const env = { ...process.env, PYTHONPATH, LAKETENDER_CACHE: cache, LAKETENDER_NODE: process.execPath };
process.exitCode = spawnSync(python, ['-m', module, ...rest], { stdio: 'inherit', env }).status ?? 1;

function createEnvironment() {
  const system = process.env.PYTHON || 'python3';
  if (spawnSync(system, ['-c', 'import sys; sys.exit(sys.version_info < (3, 10))']).status !== 0) {
    fail(
      `Python 3.10 or later is needed, and \`${system}\` is missing or older. Install it, or name it in PYTHON.`,
    );
  }
  if (spawnSync(system, ['-m', 'venv', '--clear', venv], { stdio: 'inherit' }).status !== 0) {
    fail(`Could not create ${venv}. On Debian and Ubuntu, install python3-venv.`);
  }
}

function install(name) {
  const wanted = readFileSync(join(here, name), 'utf8');
  const installed = join(venv, name);
  if (existsSync(installed) && readFileSync(installed, 'utf8') === wanted) return;
  console.error(`Installing ${wanted.trim().split('\n').join(', ')} into ${venv}`);
  const pip = spawnSync(python, ['-m', 'pip', 'install', '--quiet', '-r', join(here, name)], {
    stdio: 'inherit',
  });
  if (pip.status !== 0) fail(`pip could not install conformance/${name}; its message is above.`);
  writeFileSync(installed, wanted);
}

function fail(message) {
  console.error(message);
  process.exit(1);
}
