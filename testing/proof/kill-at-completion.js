// For `node --import`: kills the process as it is about to complete a write on a local table's own timeline.
import { syncBuiltinESMExports } from 'node:module';
import fs from 'node:fs/promises';

const { link } = fs;
fs.link = (from, to) => {
  if (/(?<!metadata)\/\.hoodie\/(timeline\/)?[\d_]+\.(delta)?commit$/.test(to)) process.kill(process.pid, 'SIGKILL');
  return link(from, to);
};
syncBuiltinESMExports();
