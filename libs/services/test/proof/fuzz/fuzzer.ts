import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { LaketenderError } from '@laketender/common/errors';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { Random } from '../../../../../testing/proof/random.ts';
import { filesOf } from '../../../../../testing/stand-in-service.ts';
import { mutatedBytes } from './mutate.ts';
import { closeTargets, TARGETS } from './targets.ts';

// A process of its own, so that it can be capped. It names each case in the file `current`, should that one kill it.

const { names, seed, scale, folder } = JSON.parse(process.argv[2]);
const tallies = {};
for (const name of names) tallies[name] = await fuzz(name, TARGETS[name]);
await closeTargets();
console.log(JSON.stringify({ tallies, peakMiB: Math.round(process.resourceUsage().maxRSS / 1024) }));

async function fuzz(name, target) {
  const corpus = target.tables.flatMap((table) =>
    filesOf(join(folder, table, 'table'))
      .filter((path) => target.files.test(path))
      .map((path) => ({ table, path })),
  );
  const tally = { files: corpus.length, accepted: 0, refused: 0, untyped: [], slowest: { cpuMs: 0 } };
  for (let number = 0; number < target.cases * scale; number++) {
    const random = new Random(`${seed} ${name} ${number}`);
    const { table, path } = random.pick(corpus);
    const storage = new LocalStorage(join(folder, table, 'table'));
    const description = `case ${number} of ${name}, ${table}/${path}`;
    writeFileSync(join(folder, 'current'), description);
    const mend = await damage(target, storage.describe(path), random);
    const before = process.cpuUsage();
    try {
      await target.parse(storage, path);
      tally.accepted++;
    } catch (error) {
      if (error instanceof LaketenderError) tally.refused++;
      else tally.untyped.push(`${description}: ${error?.stack ?? error}`);
    }
    const { user, system } = process.cpuUsage(before);
    const cpuMs = Math.round((user + system) / 1000);
    if (cpuMs > tally.slowest.cpuMs) tally.slowest = { cpuMs, description };
    mend();
  }
  return tally;
}

async function damage(target, file, random) {
  if (target.rename) {
    const renamed = join(dirname(file), target.rename(basename(file), random));
    if (existsSync(renamed)) return () => {};
    renameSync(file, renamed);
    return () => renameSync(renamed, file);
  }
  const bytes = readFileSync(file);
  writeFileSync(file, await (target.mutate ?? mutatedBytes)(bytes, random));
  return () => writeFileSync(file, bytes);
}
