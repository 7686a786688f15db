import { setFlagsFromString } from 'node:v8';
import { PGlite } from '@electric-sql/pglite';

// As in the embedded database: optimising PostgreSQL's WebAssembly takes longer than a test's queries.
setFlagsFromString('--liftoff-only');

let blankFiles: Blob | undefined;

/** An empty database in memory. Only a process's first runs `initdb`, which takes seconds. */
export async function blankPGlite(): Promise<PGlite> {
  if (blankFiles) return PGlite.create({ loadDataDir: blankFiles });
  const db = await PGlite.create();
  blankFiles = await db.dumpDataDir('none');
  return db;
}
