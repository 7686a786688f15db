import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { Client } from '../../../../testing/service/client.ts';
import { Program } from '../../../../testing/service/program.ts';
import { Released } from '../../../../testing/service/released.ts';
import { Servers } from '../../../../testing/service/servers.ts';

it("opens the release's PostgreSQL database whole without a key, and encrypts it once it has one", async () => {
  const released = new Released('postgres');
  const servers = await Servers.start();
  onTestFinished(() => servers.stop());
  const sql = async (text: string) => {
    const client = new pg.Client(servers.env.DATABASE_URL);
    await client.connect();
    return client.query(text).finally(() => client.end());
  };
  const run = (args: string[], env: NodeJS.ProcessEnv) => {
    const program = Program.laketender(args, { ...servers.env, ...released.environment, ...env });
    onTestFinished(() => program.dispose());
    return program;
  };
  const start = async (env: NodeJS.ProcessEnv) => {
    const server = run(['api', '--port', '0', '--data-dir', join(released.folder, 'data')], env);
    const worker = run(['worker'], env);
    const [api] = await Promise.all([Client.of(server), worker.prints(/Taking jobs/)]);
    return { api, server, stop: () => Promise.all([server.signal('SIGINT'), worker.signal('SIGINT')]) };
  };
  // The dump's lines that begin with a backslash are commands of psql.
  await sql(readFileSync(join(released.folder, 'dump.sql'), 'utf8').replace(/^\\(un)?restrict .*/gm, ''));
  await sql(await released.relocation());
  const maskKey = String((await sql('SELECT value FROM secrets')).rows[0].value);

  const keyless = await start({});
  expect(keyless.server.output).toMatch(/"warn".*secrets are stored unencrypted/);
  await released.expectSameRecords(keyless.api);
  await released.expectSecretsWork(keyless.api);
  await keyless.stop();

  const keyed = await start({ LAKETENDER_SECRET_KEY: 'the-first-key-of-this-test' });
  const forgetful = run(['worker'], {});
  await released.expectSecretsWork(keyed.api);
  const { rows } = await sql(`
    SELECT t::text FROM secrets t UNION ALL SELECT t::text FROM webhooks t UNION ALL SELECT t::text FROM ingestions t
    UNION ALL SELECT t::text FROM queries t UNION ALL SELECT t::text FROM query_answers t`);
  for (const canary of [...released.canaries, maskKey]) expect(JSON.stringify(rows)).not.toContain(canary);
  expect((await sql('SELECT name FROM secrets')).rows).toEqual([{ name: 'masks' }]);

  expect(await forgetful.ended).toBe(2);
  expect(forgetful.output).toContain('LAKETENDER_SECRET_KEY is not set.');
});
