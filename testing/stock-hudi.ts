import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const LAUNCHER = fileURLToPath(new URL('../conformance/python.js', import.meta.url));

/** The Hudi release that writes each table version. */
export const RELEASES = { 6: '0.15.0', 8: '1.0.2', 9: '1.2.0' };

/** Stock Hudi on Spark, in a process of its own. It writes tables in `folder`, with its services off. */
export class StockHudi {
  constructor(release, folder, program = 'conformance.live_writer', ...args) {
    this.child = spawn(process.execPath, [LAUNCHER, program, release, folder, ...args], {
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    this.ended = once(this.child, 'close');
    this.lines = createInterface(this.child.stdout)[Symbol.asyncIterator]();
  }

  upsert(table, rows, options = {}) {
    return this.obey({ table, upsert: rows, options });
  }

  /** Upserts and deletes in the partition `east` without a pause, while a reader checks each snapshot. */
  churn(table, writes, options, seed) {
    return this.obey({ table, churn: writes, options, seed });
  }

  /** Loads the table of a stream, with Hudi's defaults. */
  beginStream(table) {
    return this.obey({ table, beginStream: true });
  }

  /** Runs a structured stream to its end, with the properties in `pasted` as its only further options. */
  stream(table, batches, pasted, seed) {
    return this.obey({ table, stream: batches, pasted, seed });
  }

  /** Hudi must read the rows of a replay of its writes. */
  expectReplay(table) {
    return this.obey({ table });
  }

  /** Runs steps of conformance/live/verdict.py on a copy of a test table. Hudi must find the rows that we do. */
  judge(fixture, path, ...steps) {
    return this.obey({ fixture, path, steps });
  }

  async stop() {
    this.child.stdin.end();
    await this.ended;
  }

  async obey(order) {
    this.child.stdin.write(`${JSON.stringify(order)}\n`);
    let line = await this.lines.next();
    while (!line.done && !line.value.startsWith('answer: ')) line = await this.lines.next();
    if (line.done) throw new Error('Spark ended without an answer.');
    const { result, error } = JSON.parse(line.value.slice('answer: '.length));
    if (error !== undefined) throw new Error(`Hudi: ${error}`);
    return result;
  }
}
