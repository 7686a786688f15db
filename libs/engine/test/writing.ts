import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../../../testing/tables.ts';
import { writeFile, type TableWriter } from '../src/index.ts';

export const NO_LOCK = { lock: { provider: 'none' }, timezone: 'UTC' };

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
