import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it } from 'vitest';
import { IS_LONG, sampleOf } from '../proof/form.ts';
import { Random } from '../proof/random.ts';
import type { Deployment } from '../service/deployment.ts';
import { Ingesting, MOMENTS } from './ingesting.ts';
import { Kafka } from './kafka.ts';
import type { RocketMq } from './rocketmq.ts';

export const messagesOf = (rows: object[], queue = 0) =>
  rows.map((row) => ({ queue, value: JSON.stringify(row) }));

/** What must hold for a topic of either broker. */
export function topicTests(
  deployment: Deployment,
  broker: Kafka | RocketMq,
  sourceOf: (topic: string) => object,
): void {
  it.runIf(IS_LONG || broker instanceof Kafka)(
    'equals a replay of its topic, and takes no message twice, with workers killed mid-batch',
    async () => {
      const random = new Random('topic');
      await Promise.all([broker.create('changes', 3), broker.create('events', 2)]);
      const changes = await Ingesting.start(
        deployment,
        'changes',
        { ...sourceOf('changes'), envelope: 'maxwell' },
        { key: 'id', partitionBy: 'region', overrides: { compaction: { deltaCommits: 3 } } },
      );
      const events = await Ingesting.start(
        deployment,
        'events',
        sourceOf('events'),
        { key: 'n' },
        { commitRecords: 500 },
      );
      const [rows, numbers] = [new Map<number, object>(), [] as object[]];
      const feed = async (): Promise<void> => {
        const messages = Array.from({ length: 100 }, () => {
          const data = {
            id: random.below(300),
            region: random.pick(['east', 'west']),
            amount: random.below(1e6),
          };
          const type = random.chance(0.2) ? 'delete' : 'insert';
          if (type === 'delete') rows.delete(data.id);
          else rows.set(data.id, data);
          return { queue: data.id % 3, value: JSON.stringify({ type, data }) };
        });
        const added = Array.from({ length: 50 }, (_, i) => ({ n: numbers.length + i }));
        numbers.push(...added);
        await broker.send('changes', messages);
        await broker.send('events', messagesOf(added, random.below(2)));
      };
      // With one kill, these commits are most of those that are examined below.
      for (let round = 0; round < 2; round++) {
        await feed();
        await events.holds(numbers);
      }
      await events.killWorkers(feed, sampleOf(Object.values(MOMENTS), 1, 'moments to kill at'));
      await feed();

      await changes.holds([...rows.values()]);
      await events.holds(numbers);
      await events.becomes({ state: 'running', lag: { records: 0 }, deadLetters: 0 });
      await Promise.all([changes.remove(), events.remove()]);
      const { timeline } = await openTable(events.path);
      const commits = timeline.completedWrites.filter(({ action }) => action === 'deltacommit');
      const stats = (await Promise.all(commits.map((each) => timeline.commitMetadata(each)))).flatMap(
        (each) => Object.values(each.partitionToWriteStats).flat(),
      );
      expect(stats.length).toBeGreaterThan(2);
      expect(stats.filter(({ numUpdateWrites }) => numUpdateWrites > 0)).toEqual([]);
    },
    600_000,
  );

  it('reads a new partition or queue from its first message, also one that came during a pause', async () => {
    await broker.create('growing', 1);
    await broker.send('growing', messagesOf([{ id: 1 }]));
    const growing = await Ingesting.start(deployment, 'growing', sourceOf('growing'), { key: 'id' });
    await growing.holds([{ id: 1 }]);
    await broker.widen('growing', 2);
    await broker.send('growing', messagesOf([{ id: 2 }], 1));
    await growing.holds([{ id: 1 }, { id: 2 }]);

    if (!IS_LONG) return growing.remove();
    await growing.pause();
    await broker.widen('growing', 3);
    await broker.send('growing', messagesOf([{ id: 3 }], 2));
    expect(await growing.state()).toMatchObject({ state: 'paused', records: 2 });
    await growing.change({ paused: false });
    await growing.holds([{ id: 1 }, { id: 2 }, { id: 3 }]);
    await growing.remove();
  });

  it.runIf(IS_LONG)('names a topic that does not exist, and begins once it does', async () => {
    const early = await Ingesting.start(deployment, 'early', sourceOf('early'), { key: 'id' });
    await early.failsWith('topic early');
    await broker.create('early', 1);
    await broker.send('early', messagesOf([{ id: 1 }]));
    await early.holds([{ id: 1 }]);
    await early.becomes({ state: 'running' });
    await early.remove();
  });
}
