import { randomUUID } from 'node:crypto';
import { errorCodeOf } from '@laketender/common/errors';
import type { WritableStorage } from '@laketender/storage/storage';
import { lockTaken, type HeldLock, type LockContext, type TableLock } from '../../lock.ts';
import { decodeOwner, describeOwner, encodeOwner, hasExited } from '../../owner.ts';
import { basePathHashesOf } from '../../protocols/base-path-hashes.ts';
import { HolderTrackingLock } from '../../protocols/holder-tracking-lock.ts';
import { LockWait } from '../../protocols/lock-wait.ts';
import { ZooKeeperSession } from './session.ts';
import type { ZooKeeperLockSpec } from './spec.ts';

const SEQUENCE_MARK = 'lock-';

export function openLock(spec: ZooKeeperLockSpec, table: WritableStorage, context: LockContext): TableLock {
  return new HolderTrackingLock(new ZooKeeperLock(spec, table.location, context), table, context);
}

/**
 * Curator's mutex, which Hudi's ZooKeeper providers use: contenders queue as ephemeral nodes, and the first
 * in the queue holds the lock.
 */
class ZooKeeperLock implements TableLock {
  private readonly spec: ZooKeeperLockSpec;
  private readonly location: string;
  private readonly context: LockContext;

  constructor(spec: ZooKeeperLockSpec, tableLocation: string, context: LockContext) {
    this.spec = spec;
    this.location = tableLocation;
    this.context = context;
  }

  async acquire(token: string, signal?: AbortSignal): Promise<HeldLock> {
    signal?.throwIfAborted();
    const { servers, path } = this.spec;
    const paths = path === undefined ? await implicitLockPaths(this.location) : [path];
    const name = `zookeeper://${servers}${path ?? ''}`;
    const wait = new LockWait(name, this.context, signal);
    const session = new ZooKeeperSession(this.spec, this.context.timing.sessionMs);
    const ours = encodeOwner(token);
    const nodes: string[] = [];
    try {
      for (const each of paths) nodes.push(await this.queueAt(each, ours, session, wait));
    } catch (error) {
      await session.close();
      throw error;
    }
    return {
      async verify() {
        // Verify with a write, which goes through the leader. A read from a follower can still show a deleted
        // node.
        for (const node of nodes) {
          if (!(await unlessGone(session.write(node, ours)))) throw lockTaken(name);
        }
      },
      async release() {
        try {
          // Closing the session would remove the nodes too, but only a request is retried if the connection
          // breaks.
          for (const node of nodes) await unlessGone(session.remove(node));
        } finally {
          await session.close();
        }
      },
    };
  }

  /** Always false, since ZooKeeper deletes a dead holder's node when its session ends. */
  isAbandoned(): Promise<boolean> {
    return Promise.resolve(false);
  }

  /** Joins the queue at `path`, and returns our node once it is first in the queue. */
  private async queueAt(
    path: string,
    ours: Buffer,
    session: ZooKeeperSession,
    wait: LockWait,
  ): Promise<string> {
    const prefix = `_c_${randomUUID()}-${SEQUENCE_MARK}`;
    // ZooKeeper removes an empty parent that Curator made, at any moment.
    while (!(await ifFound(session.enqueue(`${path}/${prefix}`, ours)))) await session.makePath(path);
    for (;;) {
      const queue = (await session.children(path)).sort((a, b) => (sequenceOf(a) < sequenceOf(b) ? -1 : 1));
      if (!queue.some((name) => name.startsWith(prefix)))
        throw lockTaken(`zookeeper://${this.spec.servers}${path}`);
      const first = `${path}/${queue[0]}`;
      if (queue[0]?.startsWith(prefix)) return first;
      const owner = decodeOwner((await ifFound(session.read(first)))?.value ?? Buffer.alloc(0));
      if (owner && hasExited(owner)) await ifFound(session.remove(first));
      else await wait.pauseFor(owner ? describeOwner(owner) : 'another writer');
    }
  }
}

export async function implicitLockPaths(location: string): Promise<string[]> {
  return (await basePathHashesOf(location)).map((hash) => `/tmp/${hash}/lock_key`);
}

function sequenceOf(node: string): string {
  return node.split(SEQUENCE_MARK).at(-1) ?? node;
}

/** Returns null if the node, or its parent, is missing. */
function ifFound<T>(request: Promise<T>): Promise<{ value: T } | null> {
  return unless(['NO_NODE'], request);
}

/** Returns null if our node is gone, because it was deleted or its session expired. */
function unlessGone<T>(request: Promise<T>): Promise<{ value: T } | null> {
  return unless(['NO_NODE', 'SESSION_EXPIRED'], request);
}

async function unless<T>(codes: string[], request: Promise<T>): Promise<{ value: T } | null> {
  try {
    return { value: await request };
  } catch (error) {
    if (codes.includes(errorCodeOf(error) ?? '')) return null;
    throw error;
  }
}
