import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { findProgram } from '../service/servers.ts';
import { CACHE } from '../sources/java-server.ts';

// Servers that only one suite needs are installed in the cache at their first use, and not with the project.

/** Returns the folder of a package from npm. */
export function npmPackage(name: string, version: string): string {
  const flags = ['--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
  const folder = installed(`${name}-${version}`, (draft) =>
    run('npm', ['install', '--prefix', draft, ...flags, `${name}@${version}`]),
  );
  return join(folder, 'node_modules', name);
}

/** Returns the program of a Go module. */
export function goProgram(module: string, version: string): string {
  const name = module.split('/').at(-1)!;
  return join(
    installed(`${name}-${version}`, (GOBIN) => run('go', ['install', `${module}@${version}`], { GOBIN })),
    name,
  );
}

/** Returns a folder for `PYTHONPATH` that holds these packages from PyPI. */
export function pythonPackages(name: string, requirements: string[]): string {
  return installed(name, (draft) =>
    run('python3', [
      '-m',
      'pip',
      'install',
      '--quiet',
      '--no-compile',
      '--no-warn-conflicts',
      '--target',
      draft,
      ...requirements,
    ]),
  );
}

function installed(name: string, install: (draft: string) => void): string {
  const folder = join(CACHE, 'servers', name);
  if (existsSync(folder)) return folder;
  mkdirSync(join(CACHE, 'servers'), { recursive: true });
  const draft = mkdtempSync(`${folder}-`);
  install(draft);
  // Another test file may have been quicker.
  if (existsSync(folder)) rmSync(draft, { recursive: true });
  else renameSync(draft, folder);
  return folder;
}

function run(program: string, args: string[], env = {}): void {
  execFileSync(findProgram(program), args, { env: { ...process.env, ...env }, stdio: ['ignore', 2, 2] });
}
