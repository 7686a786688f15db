import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { expect, it, vi } from 'vitest';
import { scratchFolder } from '../../../testing/tables.ts';
import { HostNotAllowedError, OutboundHosts } from '../src/outbound-hosts.ts';
import { OutsideRootsError, TableRoots, UnusablePathError } from '../src/table-roots.ts';

vi.mock('@laketender/locks/registry', async (original) => {
  const { exampleLock } = await import('../../../testing/storage/example-lock.ts');
  return { LOCK_PROVIDERS: [...(await original()).LOCK_PROVIDERS, exampleLock] };
});

function layout() {
  const top = scratchFolder();
  for (const folder of ['root/a b/day=1', 'root/..dots', 'root-two', 'outside/deep']) {
    mkdirSync(`${top}/${folder}`, { recursive: true });
  }
  symlinkSync(`${top}/outside/deep`, `${top}/root/exit`);
  symlinkSync('../outside/not-yet', `${top}/root/dangling`);
  symlinkSync('exit/../not-yet', `${top}/root/winding`);
  symlinkSync('loop', `${top}/root/loop`);
  symlinkSync(`${top}/root`, `${top}/alias`);
  return { top, roots: new TableRoots([`${top}/alias`]) };
}

it.each([
  ['root/a b/', 'root/a b'],
  ['alias/a b', 'root/a b'],
  ['root/..dots', 'root/..dots'],
  ['outside/../root/new/lock', 'root/new/lock'],
])('resolves %s to its real place in the root', async (given, real) => {
  const { top, roots } = layout();
  expect(await roots.resolve(`${top}/${given}`)).toBe(`${top}/${real}`);
  expect(await roots.resolve(pathToFileURL(`${top}/${given}`).href)).toBe(`${top}/${real}`);
});

it.each([
  'outside',
  'root-two',
  'root/..',
  'root/../outside',
  'root/exit',
  'root/exit/new',
  'root/dangling',
  'root/winding',
])('refuses %s, which leads outside', async (given) => {
  const { top, roots } = layout();
  await expect(roots.resolve(`${top}/${given}`)).rejects.toThrow(OutsideRootsError);
});

it('refuses a table that holds a link to the outside, and accepts links within the root', async () => {
  const { top, roots } = layout();
  symlinkSync(`${top}/root/a b`, `${top}/root/a b/day=1/back`);
  expect(await roots.resolveTable(`${top}/root/a b`)).toBe(`${top}/root/a b`);
  symlinkSync(`${top}/outside`, `${top}/root/a b/day=1/hour=2`);
  await expect(roots.resolveTable(`${top}/root/a b`)).rejects.toThrow('day=1/hour=2 leads outside');
});

it('reads through no link to the outside that is made after a table was opened', async () => {
  const { top, roots } = layout();
  const storage = await roots.open(`${top}/alias/a b`);
  writeFileSync(`${top}/outside/file`, 'outside');
  writeFileSync(`${top}/root/..dots/file`, 'inside');
  symlinkSync(`${top}/outside`, `${top}/root/a b/day=2`);
  symlinkSync(`${top}/outside/file`, `${top}/root/a b/day=1/file`);
  symlinkSync(`${top}/root/..dots`, `${top}/root/a b/day=3`);

  expect(String(await storage.read('day=3/file'))).toBe('inside');
  expect(await storage.list('missing')).toEqual([]);
  for (const read of [
    () => storage.list('day=2'),
    () => storage.listNames('day=2'),
    () => storage.stat('day=2/file'),
    () => storage.open('day=1/file'),
    () => storage.localPath('day=1/file', ''),
    () => storage.within('day=1').read('file'),
  ]) {
    await expect(read()).rejects.toThrow(OutsideRootsError);
  }
});

it('holds a lock to the roots, or to the outbound hosts', async () => {
  const top = scratchFolder();
  const roots = new TableRoots([top], new OutboundHosts(['zk.example:2181']));
  await expect(roots.resolveLock({ provider: 'filesystem', path: `${top}/..` })).rejects.toThrow(
    OutsideRootsError,
  );
  const lock = { provider: 'zookeeper', servers: 'zk.example:2181' } as const;
  expect(await roots.resolveLock(lock)).toEqual(lock);
  await expect(roots.resolveLock({ ...lock, servers: 'zk.example:2182' })).rejects.toThrow(
    HostNotAllowedError,
  );
});

it('names what is wrong with a relative path, another storage and a loop of links', async () => {
  const { top, roots } = layout();
  await expect(roots.resolve('tables/a')).rejects.toThrow('not an absolute path');
  await expect(roots.resolve('ftp://bucket/a')).rejects.toThrow('ftp:// storage is not supported');
  await expect(roots.resolve(`${top}/root/loop`)).rejects.toThrow(UnusablePathError);
});

it('allows everything with no list, and nothing with an empty one', async () => {
  const top = scratchFolder();
  expect(await new TableRoots(undefined).resolve(top)).toBe(top);
  await expect(new TableRoots([]).resolve(top)).rejects.toThrow(OutsideRootsError);
});

it('takes S3 prefixes as roots, in either spelling, and only whole folders of them', async () => {
  const roots = new TableRoots(['s3a://lake/warehouse/', 's3://whole', '/']);
  expect(await roots.resolveTable('s3://lake/warehouse//trips/')).toBe('s3://lake/warehouse/trips');
  expect(await roots.resolveTable('s3a://whole/trips')).toBe('s3://whole/trips');
  expect(await roots.resolve('/no-such-folder')).toBe('/no-such-folder');
  for (const outside of [
    's3://lake/warehouse-two',
    's3://lake',
    's3://whole-two/a',
    's3://other/warehouse',
  ]) {
    await expect(roots.resolve(outside)).rejects.toThrow(OutsideRootsError);
  }
  await expect(roots.resolve('s3://lake/warehouse/../secret')).rejects.toThrow('".."');
});

it('checks the servers of a lock that is added to the registry', async () => {
  const roots = new TableRoots(undefined, new OutboundHosts(['allowed:1']));
  const lockAt = (server) => ({ provider: 'example', server, key: 'trips' });

  await expect(roots.resolveLock(lockAt('allowed:1'))).resolves.toEqual(lockAt('allowed:1'));
  await expect(roots.resolveLock(lockAt('other:1'))).rejects.toThrow('other:1 is not among the hosts');
});
