import { newJobSchema, type NewJobBody } from '@laketender/contracts/job-requests';
import type { WorkOrder } from '@laketender/contracts/job-work';
import { savepointInstantsOf } from '@laketender/table-format/instants/savepoint-metadata';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it } from 'vitest';
import { copyOfTable } from '../../../testing/tables.ts';
import { runOrder } from '../src/orders/job/run-order.ts';
import { afterRecovery, baselineOf, recoverSince, remainderOf } from '../src/tasks/recovery.ts';

const orderOf = (path: string, request: NewJobBody): WorkOrder => ({
  ...{ path, request: newJobSchema.parse(request), requestedBy: 'me', steps: ['serve'] },
  ...{ lock: { provider: 'none' }, writer: { timezone: 'UTC' } },
});
const run = (order: WorkOrder) => runOrder(order, new AbortController().signal, () => undefined);

type Requests = (times: { savepoint: string; lastWrite: string }) => NewJobBody;

it.each<[string, string, Requests]>([
  ['the compaction', 'v6_mor_no_mdt', () => ({ service: 'compaction', maxBytes: 1 })],
  [
    'the clustering',
    'v6_cow_small_files',
    () => ({ service: 'clustering', partitions: ['east'], sortBy: ['fare'] }),
  ],
  ['the clean', 'v9_mor_replaced', () => ({ service: 'cleaning', keepCommits: 1 })],
  ['the archival', 'v9_cow_small_files', () => ({ service: 'archival', keepMin: 2, keepMax: 2 })],
  ['the rollback', 'v8_mor_failed_write', () => ({ service: 'rollback', force: true })],
  ['the expiry', 'v9_mor_backlog', () => ({ service: 'expiry', olderThanDays: 1e-6, partitions: ['emea'] })],
  ["the metadata table's compaction", 'v9_mor_backlog', () => ({ service: 'metadata', force: true })],
  ['the savepoint', 'v9_cow_small_files', () => ({ service: 'savepoint' })],
  [
    'the deletion',
    'v9_cow_small_files',
    ({ savepoint }) => ({ service: 'savepoint-deletion', instant: savepoint }),
  ],
  ['the restore', 'v9_cow_small_files', (times) => ({ service: 'restore', ...times })],
])(
  'finds %s of an attempt whose report was lost, and does not do it again',
  async (words, fixture, requestOf) => {
    const path = copyOfTable(fixture);
    // Only what the metadata table has compacted can be archived.
    if (words === 'the archival') await run(orderOf(path, { service: 'metadata', force: true }));
    const table = await openTable(path);
    const times = {
      savepoint: savepointInstantsOf(table)[0]?.time ?? '',
      lastWrite: table.timeline.completedWrites.at(-1)!.time,
    };
    const order = orderOf(path, requestOf(times));
    const baseline = (await baselineOf(order))!;
    expect((await recoverSince(baseline, order)).done).toEqual([]);

    const lost = await run(order);
    expect(lost.kind, lost.reason).toBe('succeeded');
    const { instants } = (await openTable(path)).timeline;
    const recovery = await recoverSince(baseline, order);
    const outcome = afterRecovery(await run(remainderOf(order, recovery)), recovery);

    expect(outcome).toMatchObject({
      kind: 'succeeded',
      result: { recovered: expect.arrayContaining([expect.stringContaining(words)]) },
    });
    expect((await openTable(path)).timeline.instants).toEqual(instants);
  },
);

it("does not take the writers' own compaction for the job's", async () => {
  const order = orderOf(copyOfTable('v9_mor_archived'), { service: 'compaction' });
  expect((await baselineOf(order))?.done).toHaveLength(1);
  expect((await recoverSince({ done: [], pending: [] }, order)).done).toEqual([]);
});

it('lets a commit outweigh a late cancel or a death, but not a fault that the service found', () => {
  const finished = { done: ['the restore 1'], rest: 'none' as const };
  const kinds = [
    afterRecovery({ kind: 'cancelled', reason: '' }, finished),
    afterRecovery({ kind: 'failed', reason: '', retryable: true }, finished),
    afterRecovery({ kind: 'failed', reason: '', retryable: false }, finished),
    afterRecovery({ kind: 'cancelled', reason: '' }, { ...finished, rest: 'all' }),
  ].map(({ kind }) => kind);
  expect(kinds).toEqual(['succeeded', 'succeeded', 'failed', 'cancelled']);
});
