import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, readdir, rm } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

// A relative path, because the path of a socket may have only about 100 bytes.
const LOCKS = 'locks';
const TRIES = { ownerAlive: 10, ownerGone: 150 };

/**
 * Makes this the only process that uses the working folder. PGlite itself would open a database twice.
 *
 * Each contender listens on a socket of its own in the folder, and then wins if no other socket there
 * answers. The kernel closes a dead process's socket, so a lock cannot outlive its holder, and a reused
 * process id fools nobody.
 */
export async function lockWorkingFolder(ownerPid: number): Promise<{ release(): void }> {
  await mkdir(LOCKS, { recursive: true });
  for (let tries = 1; ; tries++) {
    const name = `${ownerPid}-${randomBytes(4).toString('hex')}.sock`;
    const server = createServer((socket) => socket.destroy()).listen(`${LOCKS}/${name}`);
    await once(server, 'listening');
    const rival = await findRival(name);
    if (rival === undefined) return { release: () => server.close() };
    server.close();

    // If the holder's parent was killed, its database process is still closing, so wait longer for it.
    const rivalPid = Number.parseInt(rival);
    if (tries >= (isAlive(rivalPid) ? TRIES.ownerAlive : TRIES.ownerGone)) {
      throw new Error(
        `The data folder ${process.cwd()} is in use by another Laketender (process ${rivalPid}). ` +
          'Stop that one, or pass another --data-dir.',
      );
    }
    await sleep(100 + Math.random() * 200);
  }
}

async function findRival(ownName: string): Promise<string | undefined> {
  for (const name of await readdir(LOCKS)) {
    if (name === ownName || !name.endsWith('.sock')) continue;
    if (await answers(`${LOCKS}/${name}`)) return name;
    await rm(`${LOCKS}/${name}`, { force: true });
  }
  return undefined;
}

async function answers(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    // Any other failure, such as a full backlog, does not show that the holder is dead.
    return !['ECONNREFUSED', 'ENOENT', 'ENOTSOCK'].includes((error as NodeJS.ErrnoException).code ?? '');
  } finally {
    socket.destroy();
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
