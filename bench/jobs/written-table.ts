import { appendFileSync, existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { Program } from '../../testing/service/program.ts';
import { CACHE } from '../../testing/sources/java-server.ts';
import { scratchFolder } from '../../testing/tables.ts';
import { COLUMN_TYPES, orderAt } from '../ingestion/orders.ts';

const LINES_AT_ONCE = 10_000;

/**
 * A table of orders that `laketender write` has made, with one file group in each partition, and a quarter as many
 * updates as rows in its logs. The first call writes it, and later ones find it in the cache.
 */
export async function writtenTable(rows: number, fileGroups: number): Promise<string> {
  const path = join(CACHE, 'bench', `written-${rows}-in-${fileGroups}`);
  if (existsSync(path)) return path;
  const draft = `${path}.draft`;
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(join(CACHE, 'bench'), { recursive: true });
  const design = ['--key', 'id', '--ordering', 'ts', '--partition-by', 'region', '--lock', 'none'];
  const types = Object.entries(COLUMN_TYPES).flatMap(([name, type]) => ['--column', `${name}:${type}`]);
  const write = async (from: number, to: number): Promise<void> => {
    const file = join(scratchFolder(), 'orders.jsonl');
    for (let first = from; first < to; first += LINES_AT_ONCE) {
      const length = Math.min(LINES_AT_ONCE, to - first);
      appendFileSync(
        file,
        Array.from({ length }, (_, i) => `${orderAt(first + i, rows, fileGroups)}\n`).join(''),
      );
    }
    const command = Program.laketender(['write', draft, file, ...design, ...types]);
    expect(await command.ended, command.output).toBe(0);
  };
  await write(0, rows);
  await write(rows, rows * 1.125);
  await write(rows * 1.125, rows * 1.25);
  renameSync(draft, path);
  return path;
}
