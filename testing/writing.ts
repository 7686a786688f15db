import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TableWriter } from '@laketender/engine/write/table-writer';
import { writeFile } from '@laketender/engine/write/write-file';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { intercepted } from './stand-in-service.ts';
import { scratchFolder } from './tables.ts';

/** No Hudi reader starts during a test, so a commit need not pause for one. */
export const NO_LOCK = { lock: { provider: 'none' }, timezone: 'UTC', timing: { readerStartMs: 0 } };

export const newPath = () => join(scratchFolder(), 'table');

export function fileOf(content) {
  const file = join(scratchFolder(), 'rows');
  writeFileSync(
    file,
    Array.isArray(content) ? content.map((row) => `${JSON.stringify(row)}\n`).join('') : content,
  );
  return file;
}

/** `content` is a file's text or bytes, or its rows. */
export function write(path, content, options = {}) {
  return writeFile(path, fileOf(content), { ...NO_LOCK, key: ['id'], ...options });
}

export async function commit(writer: TableWriter, changes, checkpoint?) {
  const batch = await writer.newBatch();
  try {
    for (const change of changes) batch.add([change]);
    return await writer.commit(batch, 'upsert', checkpoint);
  } finally {
    await batch.close();
  }
}

/** Runs a service up to its first file, and gives a function that lets it finish. */
export async function begun(service, path, options) {
  let [arrive, release] = [];
  const [arrived, released] = [new Promise((go) => (arrive = go)), new Promise((go) => (release = go))];
  const storage = intercepted(openWritableStorage(path), async (change, what) => {
    if (/^moveIn .*\.parquet$/.test(what)) await Promise.all([arrive(), released]);
    return change();
  });
  const outcome = service(path, { ...NO_LOCK, ...options, storage });
  await Promise.race([arrived, outcome]);
  return () => Promise.all([outcome, release()]).then(([done]) => done);
}
