import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { RefusedError } from '@laketender/common/errors';
import { LockError } from '@laketender/locks/lock';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { describe, expect, it, vi } from 'vitest';
import { inLongForm } from '../../../testing/proof/form.ts';
import {
  compact,
  contentsOf,
  filesOf,
  intercepted,
  listedBaseFiles,
  metadataOf,
  planBacklog,
  publishFiles,
  sessionAt,
} from '../../../testing/stand-in-service.ts';
import { copyOfTable } from '../../../testing/tables.ts';
import { writeContainer } from '../src/avro/container.ts';
import { modelRecord } from '../src/avro/declare.ts';
import { baseFileName } from '../src/file-group/file-name.ts';
import { openTable } from '../src/table/hudi-table.ts';
import { COMPACTION } from '../src/transaction/compaction-kind.ts';
import { TakenOverError } from '../src/transaction/fence.ts';

const LONG_AGO = new Date(0);
const LATER = '29990101000000000';

function put(path, file, content = '') {
  mkdirSync(dirname(join(path, file)), { recursive: true });
  writeFileSync(join(path, file), content);
  return file;
}

function age(path, files) {
  for (const file of files) utimesSync(join(path, file), LONG_AGO, LONG_AGO);
}

async function pendingPlanOf(path) {
  const { timeline } = await openTable(path);
  const [instant] = timeline.pendingCompactions;
  return { time: instant.time, layout: timeline.layout, ...(await timeline.compactionPlan(instant)) };
}

async function stateOf(path, time) {
  return (await openTable(path)).timeline.writeAt(time)?.state;
}

/** What Hudi has written when it is halfway through the pending plan. Only one of the files has a marker. */
async function hudiStarts(path) {
  const { time, layout, operations } = await pendingPlanOf(path);
  const outputs = operations.map(({ partition, fileId }) =>
    join(partition, baseFileName(fileId, '7-7-7', time)),
  );
  return [
    layout.pendingPath(time, 'compaction', 'inflight'),
    `.hoodie/.temp/${time}/${outputs[0]}.marker.MERGE`,
    outputs[0].replace(/([^/]+)$/, '.$1.crc'),
    ...outputs,
  ].map((file) => put(path, file));
}

async function hudiPlansRollback(path, table = '') {
  const { time, layout } = await pendingPlanOf(path);
  const schema = modelRecord('HoodieRollbackPlan', {
    instantToRollback: modelRecord('HoodieInstantInfo', { commitTime: 'string' }),
  });
  const plan = writeContainer(schema, { instantToRollback: { commitTime: time } });
  const rollbackTime = String(BigInt(time) + 1n);
  return ['requested', 'inflight'].map((state) =>
    put(path, join(table, layout.pendingPath(rollbackTime, 'rollback', state)), plan),
  );
}

/** Who `begin` would wait for, or null if it starts. */
async function waitedFor(path, options) {
  const cancel = new AbortController();
  const onProgress = (message) => message.startsWith('Waiting') && cancel.abort(message);
  const session = await sessionAt(path, { ...options, onProgress, signal: cancel.signal });
  try {
    const { attempt } = await session.begin(COMPACTION, (await pendingPlanOf(path)).time);
    await attempt.abort();
    return null;
  } catch (error) {
    if (typeof error !== 'string') throw error;
    return error;
  }
}

async function readyToCommit(path, options) {
  const { time } = await pendingPlanOf(path);
  const { attempt } = await (await sessionAt(path, options)).begin(COMPACTION, time);
  return { time, attempt, result: await publishFiles(path, attempt) };
}

describe.each([6, ...inLongForm(8), 9])('on table version %i', (version) => {
  const [backlog, pending] = [`v${version}_mor_backlog`, `v${version}_mor_pending`];

  it('opening a table, and finding nothing to plan, leave it as it was', async () => {
    const path = copyOfTable(backlog);
    const before = contentsOf(path);

    expect(await (await sessionAt(path)).schedule(COMPACTION, async () => null)).toBeNull();
    expect(contentsOf(path)).toEqual(before);
  });

  it('a plan is made under the lock, and is newer than every instant even if our clock is behind', async () => {
    const path = copyOfTable(backlog);
    const { layout } = (await openTable(path)).timeline;
    put(path, layout.completedPath(LATER, 'clean', LATER));

    const time = await (
      await sessionAt(path)
    ).schedule(COMPACTION, async (table) => {
      expect(existsSync(join(path, '.hoodie/lock'))).toBe(true);
      return planBacklog(table);
    });

    expect(time).toBe('29990101000000001');
    expect(await stateOf(path, time)).toBe('requested');
  });

  it('each marker comes before its file, and the metadata table is committed before the timeline', async () => {
    const path = copyOfTable(backlog);
    const changes = [];
    const storage = intercepted(new LocalStorage(path), (perform, description) => {
      changes.push(description + (existsSync(join(path, '.hoodie/lock')) ? ' locked' : ''));
      return perform();
    });
    const files = await compact(path, { storage });
    const positionOf = (pattern) => changes.findIndex((change) => new RegExp(pattern).test(change));

    for (const { fileName } of files) {
      expect(positionOf(`^moveIn .*${fileName}$`) - positionOf(`${fileName}.marker.MERGE$`)).toBe(1);
    }
    expect(positionOf('metadata/.*\\.deltacommit locked$')).toBeGreaterThan(0);
    expect(positionOf('\\.commit locked$')).toBeGreaterThan(positionOf('\\.deltacommit locked$'));
  });

  it('gives starting readers time between the two commits, on version 6 alone', async () => {
    const path = copyOfTable(backlog);
    const moments = [];
    const storage = intercepted(new LocalStorage(path), (perform, description) => {
      if (/\.(delta)?commit$/.test(description)) moments.push(performance.now());
      return perform();
    });
    // Any other version would never end if it waited.
    await compact(path, { storage, timing: { readerStartMs: version === 6 ? 500 : 1e9 } });

    expect(moments).toHaveLength(2);
    if (version === 6) expect(moments[1] - moments[0]).toBeGreaterThan(490);
  });

  it('an abort and a withdrawal leave the table as it was, even after a cancellation', async () => {
    const path = copyOfTable(backlog);
    const before = contentsOf(path);
    const cancel = new AbortController();
    const session = await sessionAt(path, { signal: cancel.signal });
    const time = await session.schedule(COMPACTION, planBacklog);
    const { attempt } = await session.begin(COMPACTION, time);
    const result = await publishFiles(path, attempt);
    writeFileSync(attempt.stagingPath('half-written'), '');
    expect(await session.withdraw(COMPACTION, time)).toBe(false);
    cancel.abort(new Error('cancelled'));

    await expect(attempt.commit(result)).rejects.toThrow('cancelled');
    await attempt.abort();

    expect(await session.withdraw(COMPACTION, time)).toBe(true);
    expect(contentsOf(path)).toEqual(before);
    expect(await (await sessionAt(path)).begin(COMPACTION, time)).toEqual({ kind: 'withdrawn' });
  });

  it("a plan is not withdrawn if it is a writer's, or if a write starts just as it goes", async () => {
    const path = copyOfTable(pending);
    const { time: theirs, layout } = await pendingPlanOf(path);
    const storage = intercepted(new LocalStorage(path), (perform, description) => {
      if (/^delete .*compaction.requested$/.test(description))
        put(path, layout.pendingPath(LATER, 'deltacommit', 'requested'));
      return perform();
    });
    const session = await sessionAt(path, { storage });
    expect(await session.withdraw(COMPACTION, theirs)).toBe(false);
    await compact(path, { storage: new LocalStorage(path) });

    const ours = await session.schedule(COMPACTION, async () => ({ operations: [], extraMetadata: {} }));

    expect(await session.withdraw(COMPACTION, ours)).toBe(false);
    expect(await stateOf(path, ours)).toBe('requested');
  });

  it('two runs at once commit a plan once', async () => {
    const path = copyOfTable(backlog);
    const lock = { provider: 'none' };

    const runs = await Promise.all([
      compact(path, { lock, token: '1-1-1' }),
      compact(path, { lock, token: '2-2-2' }),
    ]);

    expect(runs.filter((files) => files.length > 0)).toHaveLength(1);
    expect(filesOf(path).filter((file) => /_(1-1-1|2-2-2)_/.test(file))).toHaveLength(runs.flat().length);
  });

  it("Hudi's dead attempt is rolled back, and the logs written since its plan are kept", async () => {
    const path = copyOfTable(pending);
    const before = filesOf(path);
    age(path, [
      ...(await hudiStarts(path)),
      ...(await hudiPlansRollback(path)),
      ...(await hudiPlansRollback(path, '.hoodie/metadata')),
    ]);

    const begun = await (await sessionAt(path)).begin(COMPACTION, (await pendingPlanOf(path)).time);
    await begun.attempt.abort();

    expect(begun.rolledBack).toBe(true);
    expect(filesOf(path)).toEqual(before);
  });

  it.each([
    ['is rolling it back', (path) => hudiPlansRollback(path)],
    [
      'rolled it back and started again',
      async (path, time) => {
        rmSync(join(path, '.hoodie/.temp', time), { recursive: true });
        await hudiStarts(path);
      },
    ],
    [
      'has completed it',
      async (path, time) =>
        put(path, (await pendingPlanOf(path)).layout.completedPath(time, 'commit', LATER)),
    ],
  ])('we commit nothing and delete no data if Hudi %s', async (_, interfere) => {
    const path = copyOfTable(pending);
    const { time, attempt, result } = await readyToCommit(path);
    await interfere(path, time);
    const lasting = () => filesOf(path).filter((file) => !/\.heartbeat|\.temp/.test(file));
    const before = lasting();

    await expect(attempt.commit(result)).rejects.toThrow(TakenOverError);
    await attempt.abort();

    expect(lasting()).toEqual(before);
    expect(existsSync(join(path, '.hoodie/.heartbeat', time))).toBe(false);
  });

  it('we do not complete a commit after a writer has deleted our lock', async () => {
    const path = copyOfTable(pending);
    const listed = await listedBaseFiles(path);
    const storage = intercepted(new LocalStorage(path), (perform, description) => {
      if (/^write .*\.deltacommit$/.test(description)) rmSync(join(path, '.hoodie/lock'));
      return perform();
    });
    const { time, attempt, result } = await readyToCommit(path, { storage });

    await expect(attempt.commit(result)).rejects.toThrow(LockError);
    await attempt.abort();

    expect(await stateOf(path, time)).toBe('requested');
    expect((await metadataOf(path)).timeline.writeAt(time)).toBeUndefined();
    expect(await listedBaseFiles(path)).toEqual(listed);
  });
});

describe('another attempt', () => {
  it('of ours is waited for until it completes', async () => {
    const path = copyOfTable('v9_mor_pending');
    const { time, attempt, result } = await readyToCommit(path);
    let committed;
    const onProgress = vi.fn(() => (committed ??= attempt.commit(result)));

    expect(await (await sessionAt(path, { onProgress })).begin(COMPACTION, time)).toEqual({
      kind: 'already-completed',
    });
    await committed;
    expect(onProgress.mock.calls[0][0]).toContain(`compaction ${time}: Laketender process ${process.pid}`);
  });

  it('of ours is dead at once when its process is', async () => {
    const path = copyOfTable('v9_mor_pending');
    const { time } = await readyToCommit(path);
    const heartbeat = join(path, '.hoodie/.heartbeat', time);
    const { pid } = spawnSync(process.execPath, ['-e', '']);
    writeFileSync(heartbeat, readFileSync(heartbeat, 'utf8').replace(`"pid":${process.pid}`, `"pid":${pid}`));

    expect(await waitedFor(path)).toBeNull();
  });

  it('of ours stays alive by its heartbeat', async () => {
    const path = copyOfTable('v9_mor_pending');
    const { time, attempt } = await readyToCommit(path, { timing: { beatMs: 1 } });
    const heartbeat = `.hoodie/.heartbeat/${time}`;
    age(path, [heartbeat]);

    await expect
      .poll(async () => (await new LocalStorage(path).stat(heartbeat)).modifiedMs)
      .toBeGreaterThan(0);
    await attempt.abort();
  });

  it("of Hudi's is alive while its heartbeat is younger than Hudi's limit, not ours", async () => {
    const path = copyOfTable('v9_mor_pending');
    const heartbeat = put(path, `.hoodie/.heartbeat/${(await pendingPlanOf(path)).time}`);

    expect(await waitedFor(path, { timing: { ownExpiryMs: 0 } })).toContain('Hudi, by its heartbeat');
    age(path, [heartbeat]);
    expect(await waitedFor(path)).toBeNull();
  });

  it("of Hudi's without a heartbeat is alive while any of its files is recent", async () => {
    const path = copyOfTable('v6_mor_pending');
    const files = [...(await hudiStarts(path)), ...(await hudiPlansRollback(path))];
    for (const recent of files.filter((file) => !file.endsWith('.crc'))) {
      age(path, files);
      utimesSync(join(path, recent), new Date(), new Date());
      expect(await waitedFor(path), recent).toContain('Hudi, by files that changed');
    }
    expect(await waitedFor(path, { lock: { provider: 'none' } })).toBeNull();
  });

  it("of Hudi's is not mistaken for the dead one of ours that it replaced", async () => {
    const path = copyOfTable('v8_mor_pending');
    const { time } = await readyToCommit(path);
    rmSync(join(path, '.hoodie/.temp', time), { recursive: true });
    await hudiStarts(path);

    expect(await waitedFor(path, { timing: { ownExpiryMs: 0 } })).toContain('Hudi, by files that changed');
  });
});

it('refuses to plan behind a pending write on table version 6 alone', async () => {
  const path = copyOfTable('v6_mor_failed_write');
  const [{ time }] = (await openTable(path)).timeline.pendingWrites;
  const before = contentsOf(path);

  const refusal = await compact(path).catch((error) => error);

  expect(refusal).toBeInstanceOf(RefusedError);
  expect(refusal.message).toContain(time);
  expect(contentsOf(path)).toEqual(before);
  expect(await compact(copyOfTable('v8_mor_failed_write'))).not.toEqual([]);
});

it('refuses a plan that leads outside the table', async () => {
  const path = copyOfTable('v9_mor_backlog');
  const session = await sessionAt(path);
  const time = await session.schedule(COMPACTION, async (table) => {
    const plan = await planBacklog(table);
    return { ...plan, operations: [{ ...plan.operations[0], partition: '../other' }] };
  });
  const before = contentsOf(path);

  await expect(session.begin(COMPACTION, time)).rejects.toThrow(/leads outside the table/);
  expect(contentsOf(path)).toEqual(before);
});

it('publishes only staged files that a rollback would find, and commits exactly those', async () => {
  const path = copyOfTable('v9_mor_pending');
  const { time, attempt, result } = await readyToCommit(path);
  const [{ partition, fileName }] = result.files;
  const staged = attempt.stagingPath('file');

  await expect(attempt.publish('elsewhere', fileName, staged)).rejects.toThrow('is not a file that');
  await expect(attempt.publish(partition, fileName.replace(time, LATER), staged)).rejects.toThrow(
    'is not a file that',
  );
  await expect(attempt.publish(partition, fileName, join(path, 'file'))).rejects.toThrow(
    'is not a file that',
  );
  await expect(attempt.commit({ ...result, files: result.files.slice(1) })).rejects.toThrow(
    'does not name the files',
  );
  writeFileSync(join(path, partition, fileName), 'replaced by something longer');
  await expect(attempt.commit(result)).rejects.toThrow(`${fileName} is gone or has changed`);
  await attempt.abort();
});

it('commits to a table without a metadata table, and does not give it one', async () => {
  const path = copyOfTable('v6_mor_no_mdt');

  expect(await compact(path)).not.toEqual([]);
  expect(existsSync(join(path, '.hoodie/metadata'))).toBe(false);
});

it.each(['v6_mor_pending', 'v8_mor_pending'])(
  'takes its metadata commit back if a write begins just before the commit, and commits after that write: %s',
  async (name) => {
    const path = copyOfTable(name);
    const { time, layout } = await pendingPlanOf(path);
    const write = layout.pendingPath(LATER, 'deltacommit', 'requested');
    let metadataCommits = 0;
    const storage = intercepted(new LocalStorage(path), async (change, what) => {
      const result = await change();
      if (/metadata\/.*\.deltacommit$/.test(what) && what.startsWith('write') && ++metadataCommits === 1)
        put(path, write);
      return result;
    });
    const waits = [];
    const onProgress = async (message) => {
      if (!message.includes(LATER)) return;
      waits.push([await stateOf(path, time), (await metadataOf(path)).timeline.writeAt(time)]);
      rmSync(join(path, write));
    };
    const { attempt } = await (await sessionAt(path, { storage, onProgress })).begin(COMPACTION, time);
    const result = await publishFiles(path, attempt);

    await attempt.commit(result, {});

    expect(waits).toEqual([['inflight', undefined]]);
    expect(metadataCommits).toBe(2);
    expect(await stateOf(path, time)).toBe('completed');
    expect(await listedBaseFiles(path)).toEqual(
      expect.arrayContaining(
        result.files.map((file) => `${join(file.partition, file.fileName)} ${file.size}`),
      ),
    );
  },
);
