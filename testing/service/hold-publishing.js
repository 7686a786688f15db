// Loaded with `node --import`. While the folder GATES has a file `job` or `batch`, a process with that title publishes
// only as many data files of an attempt as that file says. It then writes `held-TITLE`, and waits.
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import fs from 'node:fs/promises';
import { syncBuiltinESMExports } from 'node:module';
import { dirname, join } from 'node:path';
import process from 'node:process';
import { setTimeout as sleep } from 'node:timers/promises';

const published = new Map();

function allowedFor(title) {
  try {
    return Number(readFileSync(join(process.env.GATES, title), 'utf8'));
  } catch {
    return Infinity;
  }
}

async function passGate(stagedFile) {
  const title = process.title.split(' ')[1];
  const count = (published.get(dirname(stagedFile)) ?? 0) + 1;
  published.set(dirname(stagedFile), count);
  if (count <= allowedFor(title)) return;
  const draft = join(process.env.GATES, String(process.pid));
  writeFileSync(draft, JSON.stringify({ pid: process.pid, workerPid: process.ppid }));
  renameSync(draft, join(process.env.GATES, `held-${title}`));
  while (count > allowedFor(title)) await sleep(20);
}

// A disk publishes a staged file by renaming it, and an object store removes it after its upload.
for (const name of ['rename', 'rm']) {
  const original = fs[name];
  fs[name] = async (path, ...rest) => {
    if (String(path).endsWith('.staged')) await passGate(path);
    return original(path, ...rest);
  };
}
syncBuiltinESMExports();
