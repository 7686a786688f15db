// The program of the embedded database. It runs in the data folder, for as long as its parent is connected.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { PGlite } from '@electric-sql/pglite';
import { openDurably } from './durable-database.ts';
import type { StartReport } from './embedded-database.ts';
import { lockWorkingFolder } from './folder-lock.ts';
import { Multiplexer } from './multiplexer.ts';
import { syncToDisk } from './sync-to-disk.ts';
import { startUpkeep } from './upkeep.ts';

const DATABASE = 'database';

// Optimising PostgreSQL's WebAssembly takes 3 s of CPU at each start, and makes small queries no faster.
setFlagsFromString('--liftoff-only');

// Ctrl-C reaches the whole process group, but the parent needs its database until it has stopped.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => undefined);
const parentLeft = process.connected ? once(process, 'disconnect') : Promise.resolve();

try {
  await serve();
} catch (error) {
  report({ error: error instanceof Error ? error.message : String(error) });
  await parentLeft;
}
process.exit();

async function serve(): Promise<void> {
  const lock = await lockWorkingFolder(process.ppid);
  try {
    const db = await openDatabase();
    const password = randomBytes(24).toString('hex');
    const multiplexer = new Multiplexer(db, password);
    const port = await multiplexer.listen();
    report({ url: `postgresql://postgres:${password}@127.0.0.1:${port}/postgres?sslmode=disable` });

    const upkeep = startUpkeep(db, multiplexer);
    await parentLeft;
    await multiplexer.close();
    await upkeep.stop();
    await db.close();
  } finally {
    lock.release();
  }
}

async function openDatabase(): Promise<PGlite> {
  try {
    if (!existsSync(DATABASE)) await createDatabase();
    const db = await openDurably(DATABASE);
    // All clients share this one session, and BullMQ's SQL does not name its schema.
    await db.exec('SET search_path = public, bullmq');
    return db;
  } catch (cause) {
    const why = cause instanceof Error ? cause.message : JSON.stringify(cause);
    throw new Error(`Cannot open the embedded database in ${process.cwd()}/${DATABASE}: ${why}`, { cause });
  }
}

/** A first start that is killed or loses power half way must not leave half a database. */
async function createDatabase(): Promise<void> {
  const draft = `${DATABASE}.new`;
  await rm(draft, { recursive: true, force: true });
  await (await PGlite.create(draft)).close();
  for (const name of ['.', ...(await readdir(draft, { recursive: true }))]) syncToDisk(join(draft, name));
  await rename(draft, DATABASE);
  syncToDisk('.');
}

function report(message: StartReport): void {
  if (process.connected) process.send?.(message, () => undefined);
}
