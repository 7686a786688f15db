import { existsSync, readdirSync, rmSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { fileGroupKey } from '@laketender/table-format/file-group/file-slice';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { groupsClaimedBy } from '@laketender/table-format/instants/pending-services';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { isWrite } from '@laketender/table-format/timeline/instant';
import { instantTimeOf } from '@laketender/table-format/timeline/instant-time';
import { SyntheticTable } from '../../../../testing/synthetic-table.ts';
import { put } from '../../../services/test/undone-tables.ts';

const SECOND = 1000;
const KEYS_A_GROUP = 4;
const CRASH_RATE = 0.05;

/**
 * A model of a Hudi writer under optimistic concurrency and lazy cleaning: when it takes the lock, which file slice
 * it writes to, and what fails its commit. It keeps a replay of the writes that it has acknowledged.
 */
export class ModelWriter {
  readonly rows = new Map();
  /** For each set of keys, the file group that holds it now. */
  private readonly homes = [];
  private version = 0n;

  constructor(
    private readonly world,
    tableVersion,
  ) {
    this.table = new SyntheticTable({ version: tableVersion });
    this.path = this.table.path;
  }

  /** Gives how the write ended. */
  async write() {
    const { clock, random } = this.world;
    const start = () => {
      const time = instantTimeOf(clock.now);
      put(this.table.timeline, `${time}.deltacommit.requested`);
      this.beat(time);
      return time;
    };
    const time = this.table.version === 6 ? start() : await this.underLock(start);
    await clock.sleep(random.between(100, 3 * SECOND));

    const seen = await openTable(this.path);
    const { home, group } = await this.choose(seen);
    if (await this.planOn(seen, group, (instant) => instant.action !== 'compaction')) return 'rejected';
    const fileId = group?.fileId ?? `group${home}-0`;
    const write = this.table.begin(time, { fileId, baseInstant: group?.slices.at(-1).baseInstant ?? time });
    const keys = random.shuffled([...Array(KEYS_A_GROUP).keys()].map((key) => `${home}-${key}`));
    const upserts = keys.slice(0, 2).map((id) => ({ id, ts: ++this.version }));
    const deletes = group && random.chance(0.3) ? keys.slice(2, 3) : [];
    write.rows(upserts);
    if (deletes.length > 0) write.deletes(deletes);
    this.date(time, write.log);
    await clock.sleep(random.between(SECOND, 60 * SECOND));
    if (random.chance(CRASH_RATE)) return 'crashed';

    return this.underLock(async () => {
      const table = await openTable(this.path);
      if (table.timeline.writeAt(time)?.state !== 'inflight') return 'rolled back alive';
      // From table version 9 on, a compaction that is planned meanwhile fails no write.
      const conflicts = (plan) =>
        plan.time > time && (plan.action !== 'compaction' || this.table.version < 9);
      if (await this.planOn(table, group, conflicts)) return 'failed by a plan';
      write.commit(instantTimeOf(clock.now));
      this.date(`${time}_`, join(this.table.timeline, `${time}.deltacommit`));
      rmSync(join(this.path, '.hoodie/.heartbeat', time));
      this.homes[home] ??= fileId;
      for (const { id, ts } of upserts) this.rows.set(id, Number(ts));
      for (const id of deletes) this.rows.delete(id);
      return 'committed';
    }, time);
  }

  /** As an index does. A partition of this size is clustered into one file, and a discarded plan replaces none. */
  async followClusterings({ timeline }) {
    for (const instant of timeline.completedWrites.filter(({ action }) => action === 'replacecommit')) {
      const { partitionToReplaceFileIds, partitionToWriteStats } = await timeline.commitMetadata(instant);
      for (const [home, fileId] of this.homes.entries()) {
        if (partitionToReplaceFileIds.p?.includes(fileId))
          this.homes[home] = partitionToWriteStats.p[0].fileId;
      }
    }
  }

  private async choose(table) {
    const { random } = this.world;
    await this.followClusterings(table);
    const isNew = this.homes.length === 0 || random.chance(0.1);
    const home = isNew ? this.homes.length : random.below(this.homes.length);
    const groups = await listFileGroups(table);
    return { home, group: groups.find(({ fileId }) => fileId === this.homes[home]) };
  }

  /** Whether a service's plan, pending or completed since, claims the file group. */
  private async planOn(table, group, counts) {
    if (!group) return false;
    for (const instant of table.timeline.instants.filter(isWrite)) {
      const action = /\.(compaction|clustering|replacecommit)\./.exec(instant.files.requested ?? '')?.[1];
      const plan = { ...instant, action, state: 'requested' };
      if (!action || !counts(plan)) continue;
      const claimed = await groupsClaimedBy(table, plan);
      if ([...claimed].includes(fileGroupKey('p', group.fileId))) return true;
    }
    return false;
  }

  private async underLock(work, time) {
    const lock = join(this.path, '.hoodie/lock');
    while (existsSync(lock)) {
      if (time) this.beat(time);
      await this.world.clock.sleep(5 * SECOND);
    }
    put(this.path, '.hoodie/lock');
    const result = await work();
    await this.world.clock.sleep(200);
    rmSync(lock);
    return result;
  }

  private beat(time) {
    put(this.path, `.hoodie/.heartbeat/${time}`);
  }

  /** The kernel dates files by the real time. */
  private date(prefix, other) {
    const names = readdirSync(this.table.timeline).filter((name) => name.startsWith(prefix));
    const files = [...names.map((name) => join(this.table.timeline, name)), other].filter(existsSync);
    for (const file of files) utimesSync(file, new Date(), new Date());
  }
}
