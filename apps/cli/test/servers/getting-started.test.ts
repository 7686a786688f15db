import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { Client } from '../../../../testing/service/client.ts';
import { Program } from '../../../../testing/service/program.ts';
import { scratchFolder } from '../../../../testing/tables.ts';

const ROOT = join(import.meta.dirname, '../../../..');

it('runs the commands of Getting started, which print what their comments say', async () => {
  const folder = scratchFolder();
  const service = Program.laketender(['up', '--port', '0', '--data-dir', join(folder, 'data')], {
    LAKETENDER_OBSERVE_SECONDS: '1',
  });
  onTestFinished(() => service.dispose());
  const { url } = await Client.of(service);
  const page = readFileSync(join(ROOT, 'docs/getting-started.md'), 'utf8');
  const script = [...page.matchAll(/```sh\n(.*?)```/gs)]
    .map(([, block]) => block)
    .join('')
    .replace('http://127.0.0.1:8080', url)
    .replace('.laketender/admin-token', '"$TMPDIR/data/admin-token"');
  const checked = script.replace(/^(.*)\n# (.*)$/gm, "diff <($1) <(echo '$2') >&2");
  expect(checked).not.toBe(script);

  const options = { cwd: ROOT, env: { ...process.env, TMPDIR: folder }, timeout: 200_000 };
  const { stdout } = await promisify(execFile)('bash', ['-eo', 'pipefail', '-c', checked], options);

  expect(stdout).toContain('hoodie.table.services.enabled=false');
  expect(stdout).toMatch(/^compaction: /m);
});
