import { execFileSync } from 'node:child_process';
import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { createServer as createHttpServer, type IncomingHttpHeaders } from 'node:http';
import { createServer, type AddressInfo, type Server } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { brotliDecompressSync } from 'node:zlib';
import type { Ingestion } from '@laketender/contracts/ingestions';
import type { Table } from '@laketender/contracts/tables';
import { ASK_FOR_PASSWORD, bodyOf, MessageReader, WRONG_PASSWORD } from '@laketender/store/embedded/wire';
import { expect, onTestFinished } from 'vitest';
import { scratchFolder } from '../tables.ts';
import type { Client } from './client.ts';
import { eventually } from './program.ts';

const SOURCE_PASSWORD = 'canary-source-password';
const WEBHOOK_PATH = '/canary-webhook-path';

/** What the release was given, and what it answered. */
interface Facts {
  folder: string;
  hookPort: number;
  adminToken: string;
  tokens: Record<string, string>;
  webhookSecret: string;
  queries: { role: string; sql: string; rows: unknown[][] }[];
  answers: Record<string, Record<string, unknown>>;
}

/** An unpacked archive of fixtures/released, with loopback listeners that note what its webhook and its source get. */
export class Released {
  readonly folder = scratchFolder();
  readonly facts: Facts;
  private readonly calls: { url?: string; headers: IncomingHttpHeaders; body: string }[] = [];
  private readonly passwords: string[] = [];

  constructor(name: 'embedded' | 'postgres') {
    const archive = readFileSync(new URL(`../../fixtures/released/${name}.tar.br`, import.meta.url));
    execFileSync('tar', ['xf', '-', '-C', this.folder], { input: brotliDecompressSync(archive) });
    this.facts = JSON.parse(readFileSync(join(this.folder, 'facts.json'), 'utf8')) as Facts;
  }

  /** The secrets and the answer that the release stored in the clear. */
  get canaries(): string[] {
    return [SOURCE_PASSWORD, WEBHOOK_PATH, this.facts.webhookSecret, 'canary-answer'];
  }

  get environment(): NodeJS.ProcessEnv {
    return { LAKETENDER_TABLE_ROOTS: join(this.folder, 'tables'), LAKETENDER_CHECKUP_MINUTES: '0' };
  }

  /** Starts the listeners. Gives SQL, for the release's schema, that points its paths and ports at this copy. */
  async relocation(): Promise<string> {
    const hookPort = await listen(
      createHttpServer((request, response) => {
        void text(request).then((body) => {
          this.calls.push({ url: request.url, headers: request.headers, body });
          response.end();
        });
      }),
    );
    const sourcePort = await listen(
      createServer((socket) => {
        const reader = new MessageReader(socket.on('error', () => socket.destroy()));
        void reader.untyped(10_000).then(async () => {
          socket.write(ASK_FOR_PASSWORD);
          const answer = await reader.typed(10_000);
          if (answer) this.passwords.push(bodyOf(answer).toString().slice(0, -1));
          socket.end(WRONG_PASSWORD);
        });
      }),
    );
    return `
      UPDATE public.tables SET path = replace(path, '${this.facts.folder}', '${this.folder}');
      UPDATE public.webhooks SET url = replace(url, ':${this.facts.hookPort}', ':${hookPort}');
      UPDATE public.ingestions SET source = source || '{"host": "localhost", "port": ${sourcePort}}';`;
  }

  /** Each record reads as the release gave it, apart from what moves with time or was relocated. */
  async expectSameRecords(api: Client): Promise<void> {
    const stable: [RegExp, string[]][] = [
      [/^\/tables/, ['id', 'name', 'profile', 'overrides', 'lock', 'pool', 'tags', 'owner', 'paused']],
      [/^\/profiles/, ['name', 'description', 'settings', 'version']],
      [/log$/, ['items']],
      [/^\/jobs/, ['id', 'service', 'state', 'reason', 'receipt', 'requestedBy', 'finishedAt']],
      [/^\/ingestions/, ['id', 'name', 'commitSeconds', 'createdBy', 'createdAt']],
    ];
    for (const [path, answer] of Object.entries(this.facts.answers)) {
      const now = await api.get<Record<string, unknown>>(path);
      for (const field of stable.find(([pattern]) => pattern.test(path))?.[1] ?? []) {
        expect(answer, path).toHaveProperty(field);
        expect(now, path).toMatchObject({ [field]: answer[field] });
      }
      for (const canary of this.canaries) expect(JSON.stringify(now)).not.toContain(canary);
    }
    expect((await api.all<Table>('/tables')).map(({ name }) => name)).toEqual(['customers', 'trips']);
    expect(await api.all('/webhooks')).toMatchObject([{ name: 'ops', events: ['job.failed'] }]);
    expect(await api.get('/views/granted')).toMatchObject({ grants: ['a-reader'] });
  }

  /** The old tokens get the same rows and hashes, the webhook is signed as before, and the source gets its password. */
  async expectSecretsWork(api: Client): Promise<void> {
    const { queries, tokens, webhookSecret } = this.facts;
    for (const { role, sql, rows } of queries)
      expect((await api.as(tokens[role]).query(sql)).rows, sql).toEqual(rows);

    this.calls.length = 0;
    await api.expecting(202, 'POST', '/webhooks/ops/test');
    await eventually(() => expect(this.calls).not.toEqual([]));
    const { url, headers, body } = this.calls[0]!;
    const signature = createHmac('sha256', Buffer.from(webhookSecret.replace('whsec_', ''), 'base64'))
      .update([headers['webhook-id'], headers['webhook-timestamp'], body].join('.'))
      .digest('base64');
    expect([url, headers['webhook-signature']]).toEqual([WEBHOOK_PATH, `v1,${signature}`]);

    // The API watches the source's replication slot, also while the ingestion is paused.
    await eventually(() => expect(this.passwords).not.toEqual([]));
    expect([...new Set(this.passwords.splice(0))]).toEqual([SOURCE_PASSWORD]);
  }

  /** After a change of its settings, which stores the source anew. */
  async expectWorkerSendsPassword(api: Client): Promise<void> {
    const path = `/ingestions/${(await api.all<Ingestion>('/ingestions'))[0]!.id}`;
    await api.expecting(200, 'PATCH', path, { paused: false, commitRecords: 7 });
    await eventually(async () =>
      expect((await api.get<Ingestion>(path)).lastError?.message).toContain('password authentication failed'),
    );
    await api.expecting(200, 'PATCH', path, { paused: true });
    expect([...new Set(this.passwords.splice(0))]).toEqual([SOURCE_PASSWORD]);
  }
}

/** Those of the texts that occur in a file under the folder. */
export function foundInFiles(folder: string, texts: string[]): string[] {
  const found = new Set<string>();
  for (const name of readdirSync(folder, { recursive: true, encoding: 'utf8' })) {
    if (!statSync(join(folder, name)).isFile()) continue;
    const bytes = readFileSync(join(folder, name));
    for (const each of texts) if (bytes.includes(each)) found.add(each);
  }
  return texts.filter((each) => found.has(each));
}

async function listen(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}
