import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeFile } from '@laketender/engine/write/write-file';
import { runService } from '@laketender/services/registry';
import { openTableHandle } from '@laketender/services/service/table-handle';
import { vi } from 'vitest';
import { scratchFolder } from '../tables.ts';
import type { Minio } from './minio.ts';
import { startRelay } from './relay.ts';

const NO_LOCK = { provider: 'none' } as const;

/** Most of a row's bytes are its `payload`, which does not compress. */
export function sortedRow(id: number) {
  const payload = createHash('shake256', { outputLength: 150 }).update(String(id)).digest('base64');
  return {
    id,
    ts: 1,
    day: Math.floor(id / 1000),
    amount: id % 97,
    place: { zone: id % 7, door: `d${id % 11}` },
    payload,
  };
}

/** Makes a table of one base file, which is sorted by `day` and so has several row groups. */
export async function sortedTable(rows: number): Promise<string> {
  const location = join(scratchFolder(), 'table');
  await upsert(
    location,
    Array.from({ length: rows }, (_, id) => sortedRow(id)),
  );
  await runService('clustering', openTableHandle({ location, lock: NO_LOCK }), { sortBy: ['day'] });
  return location;
}

export async function upsert(location: string, rows: object[]): Promise<void> {
  const file = join(scratchFolder(), 'rows.jsonl');
  writeFileSync(file, rows.map((row) => `${JSON.stringify(row)}\n`).join(''));
  await writeFile(location, file, { lock: NO_LOCK, key: ['id'], ordering: 'ts' });
}

/** Runs `work` with S3 behind a relay, and counts what it asks of the store. */
export async function withTraffic<T>(minio: Minio, work: () => Promise<T>) {
  const { port, calls } = await startRelay(minio.port);
  vi.stubEnv('AWS_ENDPOINT_URL', minio.clientSettings(port).endpoint);
  const result = await work().finally(() => vi.stubEnv('AWS_ENDPOINT_URL', minio.clientSettings().endpoint));
  const bytes = calls.reduce((sum, { answerBytes }) => sum + answerBytes, 0);
  return { result, bytes, requests: calls.length };
}
