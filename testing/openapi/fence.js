// Preloaded into every process of a fuzzed deployment. It may connect only to the loopback ports that are named by
// a file in FENCE_FOLDER: those that it opened itself, and those of the test. Any other attempt fails, and is noted.
import dns from 'node:dns';
import { appendFileSync, existsSync, writeFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { isIP, Server, Socket } from 'node:net';
import { join } from 'node:path';

const inFolder = (name) => join(process.env.FENCE_FOLDER, String(name));

function refusal(target) {
  appendFileSync(inFolder('refused'), `${target}\n`);
  return new Error(`The fence refuses ${target}.`);
}

const { listen } = Server.prototype;
Server.prototype.listen = function (...args) {
  this.prependOnceListener('listening', () => writeFileSync(inFolder(this.address().port ?? 'socket'), ''));
  return listen.apply(this, args);
};

const { connect } = Socket.prototype;
Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const { host, port, path } = typeof first === 'object' ? first : { port: first, host: second };
  if (!path && host === '127.0.0.1' && existsSync(inFolder(Number(port)))) return connect.apply(this, args);
  const error = refusal(path ?? `${host}:${port}`);
  process.nextTick(() => this.destroy(error));
  return this;
};

for (const resolver of [dns, dns.promises]) {
  const { lookup } = resolver;
  resolver.lookup = (name, ...rest) => {
    if (!isIP(name)) throw refusal(name);
    return lookup(name, ...rest);
  };
}
syncBuiltinESMExports();
