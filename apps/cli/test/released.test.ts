import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import { expect, it, onTestFinished } from 'vitest';
import { childOf } from '../../../testing/service/children.ts';
import { Client } from '../../../testing/service/client.ts';
import { eventually, Program } from '../../../testing/service/program.ts';
import { foundInFiles, Released } from '../../../testing/service/released.ts';

const NEW_KEY = 'the-second-key-of-this-test';

it("opens the release's data folder whole, leaves no secret or answer in its files, and rotates the key", async () => {
  const released = new Released('embedded');
  const data = join(released.folder, 'data');
  const database = join(data, 'database');
  const up = (env: NodeJS.ProcessEnv = {}) => {
    const program = Program.laketender(['up', '--port', '0', '--data-dir', data], {
      ...released.environment,
      ...env,
    });
    onTestFinished(() => program.dispose());
    return program;
  };
  const old = await PGlite.create(database);
  await old.exec(await released.relocation());
  const { rows } = await old.query<{ value: string }>('SELECT value FROM secrets');
  // This leaves a recycled segment of the log, as a database that has run for a while has.
  await old.exec('SELECT pg_switch_wal()');
  await old.close();
  const canaries = [...released.canaries, rows[0]!.value];
  expect(foundInFiles(database, canaries)).toEqual(canaries);

  const first = up();
  const api = await Client.of(first);
  await released.expectSameRecords(api);
  await released.expectSecretsWork(api);
  await released.expectWorkerSendsPassword(api);
  await api.expecting(200, 'PUT', '/webhooks/new', { url: 'http://127.0.0.1:9/canary-new-path' });
  await api.expecting(204, 'DELETE', '/webhooks/new');

  const before = bytesIn(database);
  for (let i = 0; i < 3; i++) {
    const answer = await api.query("SELECT repeat(reverse('rewsna-yranac'), 300) FROM range(1000)");
    expect(JSON.stringify(answer.rows).length).toBeGreaterThan(3e6);
  }
  await eventually(() => expect(bytesIn(database) - before).toBeLessThan(2e6));
  await first.signalGroup('SIGKILL');
  const key = readFileSync(join(data, 'secret-key'), 'utf8').trim();
  expect(statSync(join(data, 'secret-key')).mode & 0o777).toBe(0o600);
  expect(foundInFiles(database, [...canaries, 'canary-new-path', key])).toEqual([]);

  const wrong = up({ LAKETENDER_SECRET_KEY: NEW_KEY });
  expect(await wrong.ended).toBe(2);
  expect(wrong.output).toContain('LAKETENDER_SECRET_KEY is not the key that encrypted the stored mask key.');

  rmSync(join(data, 'secret-key'));
  const keyless = up();
  expect(await keyless.ended).toBe(2);
  expect(keyless.output).toContain('secret-key is missing');
  expect(existsSync(join(data, 'secret-key'))).toBe(false);

  const rotated = up({ LAKETENDER_SECRET_KEY: `${NEW_KEY},${key}` });
  await released.expectSecretsWork(await Client.of(rotated));
  expect(rotated.output).toContain('Encrypted the secrets of 3 stored rows');
  if (existsSync('/proc')) {
    for (const script of ['database-process', 'laketender query'])
      expect(readFileSync(`/proc/${childOf(rotated, script)}/environ`, 'utf8').includes(NEW_KEY)).toBe(false);
  }
  for (const secret of [...canaries, key, NEW_KEY])
    expect(first.output + wrong.output + rotated.output).not.toContain(secret);
});

function bytesIn(folder: string): number {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .map((name) => statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0)
    .reduce((sum, size) => sum + size, 0);
}
