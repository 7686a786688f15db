import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { scratchFolder } from '../../../testing/tables.ts';
import { openLocalFile } from '../src/local/local-file.ts';
import { entriesIn, kindsIn } from '../src/local/local-reads.ts';
import { MountThreadLimiter } from '../src/local/mount-thread-limiter.ts';
import { mountBehindLinks, mountOf, mountsIn } from '../src/local/mounts.ts';
import { openStorage } from '../src/open-storage.ts';

const MOUNTS = `/dev/vda / ext4 rw 0 0
filer:/lake /mnt/data\\040lake nfs4 rw 0 0
/dev/vdb /mnt/data\\040lake/cache xfs rw 0 0
/dev/vdc /srv ext4 rw 0 0
s3fs /srv fuse.s3fs rw 0 0
`;

it.each([
  ['/home/orders', true],
  ['/mnt/data lake', false],
  ['/mnt/data lake/orders', false],
  ['/mnt/data lakes/orders', true],
  ['/mnt/data lake/cache/orders', true],
  ['/srv/orders', false],
])('says by the deepest and latest mount whether %s is on an own disk', (path, expected) => {
  expect(mountOf(path, mountsIn(MOUNTS)).isLocalDisk).toBe(expected);
  expect(mountOf(path, mountsIn(''))).toBeUndefined();
});

it.runIf(process.platform === 'linux')('finds the mount behind a chain of links, and ends at a loop', () => {
  const folder = scratchFolder();
  mkdirSync(join(folder, 'table'));
  symlinkSync('/proc', join(folder, 'far'));
  symlinkSync('../far/self', join(folder, 'table/partition'));
  symlinkSync('loop', join(folder, 'loop'));
  expect(mountBehindLinks(join(folder, 'table/partition/file'))).toEqual({
    folder: '/proc/',
    isLocalDisk: false,
  });
  for (const name of ['table/other/file', 'loop'])
    expect(mountBehindLinks(join(folder, name))).toEqual(mountOf(folder));
});

it('gives a mount that hangs only its share of the threads, and refuses its reads until it answers', async () => {
  const lanes = new MountThreadLimiter(4, 50);
  const answers = [];
  const hang = () => new Promise((resolve) => answers.push(resolve));
  const read = () => Promise.resolve('read');

  const hung = Promise.allSettled(Array.from({ length: 10 }, () => lanes.run('/a/', hang)));
  expect(await lanes.run('/b/', read)).toBe('read');
  for (const { reason } of await hung)
    expect(reason.message).toBe('The mount /a/ has not answered for 0.05 s.');
  await expect(lanes.run('/a/', read)).rejects.toThrow('The mount /a/ has not answered');
  expect(answers).toHaveLength(2);

  await Promise.allSettled([lanes.run('/b/', hang), lanes.run('/b/', hang)]);
  expect(answers, 'one thread stays free').toHaveLength(3);
  await expect(lanes.run('/c/', read)).rejects.toThrow('UV_THREADPOOL_SIZE');

  for (const answer of answers) answer();
  await new Promise(setImmediate);
  expect(await lanes.run('/a/', read)).toBe('read');
});

it('lists files, folders and what links lead to, and leaves out what is gone', async () => {
  const folder = scratchFolder();
  const names = Array.from({ length: 100 }, (_, n) => `file-${String(n).padStart(3, '0')}`);
  names.forEach((name, n) => writeFileSync(join(folder, name), Buffer.alloc(n)));
  mkdirSync(join(folder, 'folder'));
  symlinkSync('file-007', join(folder, 'link'));
  symlinkSync('nothing', join(folder, 'loose'));
  const listed = await kindsIn(folder);
  rmSync(join(folder, 'file-050'));

  expect(await entriesIn(folder, listed)).toMatchObject([
    ...names.map((name, size) => ({ name, size, isFolder: false })).filter(({ size }) => size !== 50),
    { name: 'folder', isFolder: true },
    { name: 'link', size: 7 },
  ]);
});

it('lets timers run during a long run of reads', async () => {
  const folder = scratchFolder();
  writeFileSync(join(folder, 'file'), 'text');
  const storage = openStorage(folder);
  let [hasFired, reads] = [false, 0];
  setTimeout(() => (hasFired = true), 1);
  for (; !hasFired && reads < 100_000; reads++) await storage.read('file');
  expect(hasFired).toBe(true);
});

it('waits for a named pipe without stopping the process', async () => {
  const folder = scratchFolder();
  execFileSync('mkfifo', [join(folder, 'pipe')]);
  const [bytes] = await Promise.all([
    openStorage(folder).read('pipe'),
    writeFile(join(folder, 'pipe'), 'late'),
  ]);
  expect(bytes.toString()).toBe('late');
});

it('finishes the reads of a file that is closed, and gives no later one the bytes of another file', async () => {
  const folder = scratchFolder();
  const size = 8 * 1024 * 1024;
  for (const letter of 'ab') writeFileSync(join(folder, letter), Buffer.alloc(size, letter));
  const first = await openLocalFile(join(folder, 'a'));
  const reading = first.read(0, size);
  await first.close();
  const second = await openLocalFile(join(folder, 'b'));
  await first.close();

  expect((await reading).equals(Buffer.alloc(size, 'a'))).toBe(true);
  await expect(first.read(0, 10)).rejects.toThrow('it was closed');
  expect((await second.read(0, 2)).toString()).toBe('bb');
  await second.close();
});
