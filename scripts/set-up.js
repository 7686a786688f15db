// Makes a checkout ready to run, and skips each step that is up to date. It imports no package, since
// installing them is its first step.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const STAMPS = join(ROOT, 'node_modules/.cache/laketender');
const API_TYPES = 'apps/web/src/api/core/generated/schema.ts';

const sourcesIn = (parent) => readdirSync(join(ROOT, parent)).map((name) => `${parent}/${name}/src`);

const STEPS = {
  client: {
    title: 'Generating the Prisma client',
    command: ['prisma', 'generate', '--no-hints'],
    inputs: () => ['prisma/schema.prisma'],
    output: 'libs/store/src/generated/client.ts',
  },
  node: {
    title: 'Building the command',
    command: ['tsdown', '--log-level', 'warn'],
    inputs: () => [
      ...[...sourcesIn('libs'), ...sourcesIn('apps')].filter((folder) => folder !== 'apps/web/src'),
      ...['package.json', 'tsconfig.json', 'tsdown.config.ts'],
    ],
    output: 'dist/main.js',
  },
  web: {
    title: 'Building the dashboard',
    command: ['vite', 'build', 'apps/web', '--logLevel', 'warn'],
    inputs: () => [
      'apps/web/src',
      'apps/web/index.html',
      'apps/web/vite.config.ts',
      'libs/common/src',
      'libs/contracts/src',
      'libs/hadoop/src',
      'libs/locks/src',
      'libs/policy/src',
    ],
    output: 'dist/web/index.html',
  },
  // Only the type checker and ESLint read these, so the step runs only when it is named.
  'api-types': {
    title: "Generating the types of the dashboard's client",
    command: ['node', 'scripts/api-types.js', API_TYPES],
    inputs: () => [
      'apps/api/src',
      'libs/common/src',
      'libs/contracts/src',
      'libs/hadoop/src',
      'libs/locks/src',
      'scripts/api-types.js',
    ],
    output: API_TYPES,
  },
};

export function install() {
  if (isInstalled()) return;
  // No package needs its install script, and two would use theirs to reach hosts other than the registry.
  const flags = [
    '--ignore-scripts',
    '--include=dev',
    '--no-save',
    '--no-audit',
    '--no-fund',
    '--loglevel=error',
  ];
  run('Installing packages', ['npm', 'install', ...flags]);
}

export function build(names = ['client', 'node', 'web']) {
  for (const name of names) {
    const { title, command, inputs, output } = STEPS[name];
    const stamp = join(STAMPS, name);
    const fingerprint = fingerprintOf([...inputs(), 'package-lock.json']);
    const upToDate = existsSync(stamp) && readFileSync(stamp, 'utf8') === fingerprint;
    if (upToDate && existsSync(join(ROOT, output))) continue;
    mkdirSync(STAMPS, { recursive: true });
    writeFileSync(stamp, '');
    run(title, command);
    writeFileSync(stamp, fingerprint);
  }
}

/** npm lists what it has installed once it has finished. Optional packages are those of other platforms. */
function isInstalled() {
  const packagesIn = (file) => JSON.parse(readFileSync(join(ROOT, file), 'utf8')).packages;
  if (!existsSync(join(ROOT, 'node_modules/.package-lock.json'))) return false;
  const installed = packagesIn('node_modules/.package-lock.json');
  return Object.entries(packagesIn('package-lock.json'))
    .filter(([path, { optional }]) => path.includes('node_modules/') && !optional)
    .every(([path, { version }]) => path in installed && installed[path].version === version);
}

function fingerprintOf(paths) {
  const hash = createHash('sha256');
  const add = (path) => {
    const stats = statSync(join(ROOT, path), { throwIfNoEntry: false });
    if (stats?.isDirectory()) {
      for (const name of readdirSync(join(ROOT, path)).sort()) add(`${path}/${name}`);
    } else if (stats) {
      hash.update(`${path}\0`).update(readFileSync(join(ROOT, path)));
    }
  };
  paths.forEach(add);
  return hash.digest('hex');
}

function run(title, [program, ...args]) {
  console.error(`${title}...`);
  const env = {
    ...process.env,
    PATH: join(ROOT, 'node_modules/.bin') + delimiter + process.env.PATH,
    // `prisma generate` would download a native engine that it never runs, unless told of any existing file.
    PRISMA_SCHEMA_ENGINE_BINARY: process.execPath,
    CHECKPOINT_DISABLE: '1',
    NO_COLOR: '1',
  };
  // The output is shown only on failure, and never on standard output, which `npm pack --json` needs for itself.
  const { status, error, stdout, stderr } = spawnSync(program, args, { cwd: ROOT, env, encoding: 'utf8' });
  if (status === 0) return;
  console.error(error?.message ?? stdout + stderr);
  console.error(`\`${[program, ...args].join(' ')}\` failed.`);
  process.exit(status ?? 1);
}
