import { execFile } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { findProgram } from '../service/servers.ts';

/** Not in the home folder: PostgreSQL will not run as root, and nobody else may enter root's. */
const FOLDER = process.env.LAKETENDER_TEST_SERVERS || `/var/tmp/laketender-servers-${userInfo().uid}`;

/** Installs a server that Debian lacks, once, and gives its folder. */
export async function fromCondaForge(name: string, version: string): Promise<string> {
  const prefix = join(FOLDER, `${name}-${version}`);
  const mark = join(prefix, 'installed');
  if (!existsSync(mark)) {
    const flags = ['--yes', '--quiet', '--prefix', prefix, '--channel', 'conda-forge'];
    await promisify(execFile)(findProgram('micromamba'), ['create', ...flags, `${name}=${version}`]);
    writeFileSync(mark, '');
  }
  return prefix;
}
