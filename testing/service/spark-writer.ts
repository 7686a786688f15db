import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';

const LAUNCHER = fileURLToPath(new URL('../../conformance/python.js', import.meta.url));

/** Stock Hudi on Spark, in a process of its own, writing tables in `folder` with its services off. */
export function sparkWriter(release: string, folder: string) {
  const child = spawn(process.execPath, [LAUNCHER, 'conformance.live_writer', release, folder], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const ended = once(child, 'close');
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  onTestFinished(async () => {
    child.stdin.end();
    await ended;
  });
  async function obey(order: object): Promise<void> {
    child.stdin.write(`${JSON.stringify(order)}\n`);
    let line = await lines.next();
    while (!line.done && !line.value.startsWith('answer: ')) line = await lines.next();
    expect(line.value).toBe('answer: ok');
  }
  return {
    upsert: (table: string, rows: number, options = {}) => obey({ table, upsert: rows, options }),
    /** Hudi must read the rows of a replay of its writes. */
    expectReplay: (table: string) => obey({ table }),
  };
}
