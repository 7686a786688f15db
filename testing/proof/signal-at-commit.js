// Loaded with `node --import`. After all its checks, as the process is about to complete an instant of a table, it
// sends itself the signal that SIGNAL_AT_COMMIT names.
import fs from 'node:fs/promises';
import { syncBuiltinESMExports } from 'node:module';

const { link } = fs;
fs.link = (source, target) => {
  if (/(?<!metadata)\/\.hoodie\/(timeline\/)?[\d_]+\.(delta)?commit$/.test(target)) {
    process.stderr.write('At the commit.\n');
    process.kill(process.pid, process.env.SIGNAL_AT_COMMIT);
  }
  return link(source, target);
};
syncBuiltinESMExports();
