import type { PGlite } from '@electric-sql/pglite';
import { repeat, type Loop } from '@laketender/common/repeat';
import type { Multiplexer } from './multiplexer.ts';

const ANSWERS_EVERY_MS = 10_000;
const VACUUM_EVERY_MS = 60_000;
/** A vacuum visits every table and index, which is too much for the few rows that an idle service writes. */
const MIN_WAL_BYTES_FOR_VACUUM = 2 ** 20;
const MAX_ANSWER_TABLE_BYTES = 2 ** 20;

/**
 * Does the work of autovacuum and of the checkpointer, which PGlite lacks. Without this, tables and the
 * write-ahead log only grow.
 */
export function startUpkeep(db: PGlite, multiplexer: Multiplexer): Loop {
  const every = (pauseMs: number, round: () => Promise<void>): Loop =>
    repeat(
      pauseMs,
      () => multiplexer.betweenClients(round),
      (error) => console.error(`Cannot vacuum the embedded database: ${error.message}`),
      { pauseFirst: true },
    );
  const loops = [
    every(ANSWERS_EVERY_MS, () => freeAnswers(db)),
    every(VACUUM_EVERY_MS, () => vacuumAfterWrites(db)),
  ];
  return { stop: async () => void (await Promise.all(loops.map((loop) => loop.stop()))) };
}

/** Vacuums and checkpoints, if enough has been written since the last checkpoint. */
export async function vacuumAfterWrites(db: PGlite): Promise<void> {
  const due = await db.query(
    `SELECT FROM pg_control_checkpoint() WHERE pg_current_wal_insert_lsn() - redo_lsn > ${MIN_WAL_BYTES_FOR_VACUUM}`,
  );
  if (due.rows.length === 0) return;
  await db.exec('VACUUM');
  await db.exec('CHECKPOINT');
}

async function freeAnswers(db: PGlite): Promise<void> {
  const large = await db.query(
    `SELECT WHERE pg_total_relation_size(to_regclass('query_answers')) > ${MAX_ANSWER_TABLE_BYTES}`,
  );
  if (large.rows.length === 0) return;
  const waiting = await db.query('SELECT FROM query_answers LIMIT 1');
  await db.exec(waiting.rows.length === 0 ? 'TRUNCATE query_answers' : 'VACUUM query_answers');
}
