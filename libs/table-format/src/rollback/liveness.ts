import { pause } from '@laketender/common/pause';
import { readOwnedFile } from '@laketender/locks/owned-file';
import { describeOwner, hasExited } from '@laketender/locks/owner';
import { DEFAULT_TIMING, SilenceMeter, type Timing } from '@laketender/locks/timing';
import { markerFolderOf } from '../file-group/markers.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { heartbeatPathOf, STAND_IN_HEARTBEAT } from '../timeline/heartbeat.ts';
import type { Instant } from '../timeline/instant.ts';
import type { ServiceOptions } from '../transaction/context.ts';
import { fenceNameOf, isFenceName } from '../transaction/fence.ts';
import { readMarkers } from './marked-files.ts';
import { overtakerOf } from './overtaking.ts';
import type { RollbackFileFinder } from './rollback-file-finder.ts';
import type { RollbackTarget } from './targets.ts';
import { isOutstanding } from './undone-files.ts';

/** The liveness of a pending write or service. `why` is a clause, for messages. */
export type Liveness =
  | { state: 'dead' }
  /** The target's heartbeat has not expired. */
  | { state: 'alive'; why: string }
  /** The target has no heartbeat, and has changed no file for as long as a heartbeat takes to expire. */
  | { state: 'silent' }
  /** Undecided for now: the target has no heartbeat but changed a file lately, or Hudi is rolling it back. */
  | { state: 'undecided'; why: string };

const POLLS_PER_CHECK = 5;

/** Tells a write that has failed from one that is still running. */
export class LivenessWatch {
  private readonly fileFinder: RollbackFileFinder;
  private readonly timing: Timing;
  private readonly signal: AbortSignal | undefined;
  /** Whether the operator has declared that an instant without a heartbeat is dead. */
  private readonly needsHeartbeat: boolean;
  private readonly silence: SilenceMeter;

  constructor(fileFinder: RollbackFileFinder, options: ServiceOptions & { force?: boolean | undefined }) {
    this.fileFinder = fileFinder;
    this.silence = new SilenceMeter(fileFinder.storage);
    this.timing = { ...DEFAULT_TIMING, ...options.timing };
    this.signal = options.signal;
    this.needsHeartbeat = options.force === true || options.lock.provider === 'none';
  }

  async livenessOf(table: HudiTable, target: RollbackTarget): Promise<Liveness> {
    const own = await this.byHeartbeat(table, target.time);
    // A write that has been rolled back can never complete, whatever its heartbeat says.
    if (!target.instant && !target.rollback) return { state: 'dead' };
    if (own?.state === 'alive') return own;
    if (target.rollback) return this.ofRollback(table, target.rollback.instant, target);
    if (own) return own;
    if (this.needsHeartbeat) return { state: 'dead' };
    if (!(await this.hasRecentActivity(table, target.instant, target))) return { state: 'silent' };
    return {
      state: 'undecided',
      why: `it has no heartbeat, and its files changed in the last ${this.expiry}`,
    };
  }

  /**
   * Whether a write without a live heartbeat can never be committed, not even by a Flink job that restarts.
   */
  async isGivenUp(table: HudiTable, target: RollbackTarget): Promise<boolean> {
    // A rollback has begun to delete the write's files.
    if (!target.instant || target.rollback) return true;
    const hasFiles = async (): Promise<boolean> =>
      isOutstanding(await this.fileFinder.rollbackFilesOf(table, target));
    return target.kind === 'write' && (await overtakerOf(table, target.instant, hasFiles)) !== null;
  }

  pause(): Promise<void> {
    return pause(this.timing.pollMs * POLLS_PER_CHECK, this.signal);
  }

  private get expiry(): string {
    return `${this.timing.hudiExpiryMs / 1000} s`;
  }

  /**
   * Returns the liveness of a pending rollback. Hudi runs a rollback without the lock, whereas Laketender
   * holds the lock from the plan to completion.
   */
  private async ofRollback(table: HudiTable, rollback: Instant, target: RollbackTarget): Promise<Liveness> {
    const beat = await this.byHeartbeat(table, rollback.time);
    if (beat?.state === 'alive')
      return { state: 'undecided', why: `Hudi is at work on its rollback ${rollback.time}` };
    const isTrusted = beat !== null || this.needsHeartbeat || target.rollback?.plannedBy === 'laketender';
    if (isTrusted || !(await this.hasRecentActivity(table, rollback, target))) return { state: 'dead' };
    return {
      state: 'undecided',
      why: `Hudi's rollback ${rollback.time} changed files in the last ${this.expiry}`,
    };
  }

  /** Returns an instant's liveness by its heartbeat and fences, or null if it has neither. */
  private async byHeartbeat({ storage }: HudiTable, time: string): Promise<Liveness | null> {
    const heartbeat = await readOwnedFile(storage, heartbeatPathOf(time));
    const fences = (await storage.listNames(markerFolderOf(time))).filter(isFenceName);
    if (!heartbeat || heartbeat.bytes.equals(STAND_IN_HEARTBEAT))
      return fences.length > 0 ? { state: 'dead' } : null;
    const { owner, modifiedMs } = heartbeat;
    const age = this.silence.since(modifiedMs);
    if (!owner) {
      const why = `its heartbeat is ${Math.round(age / 1000)} s old, and expires after ${this.expiry}`;
      return age < this.timing.hudiExpiryMs ? { state: 'alive', why } : { state: 'dead' };
    }
    const isAtWork =
      age < this.timing.ownExpiryMs && fences.includes(fenceNameOf(owner.token)) && !hasExited(owner);
    return isAtWork
      ? { state: 'alive', why: `${describeOwner(owner)} keeps its heartbeat` }
      : { state: 'dead' };
  }

  private async hasRecentActivity(
    table: HudiTable,
    instant: Instant | undefined,
    target: RollbackTarget,
  ): Promise<boolean> {
    if (!instant) return false;
    const { storage, timeline } = table;
    const isRecent = (file: { modifiedMs: number } | null): boolean =>
      file !== null && this.silence.since(file.modifiedMs) < this.timing.hudiExpiryMs;
    if (isRecent(await storage.stat(timeline.pathOf(instant)))) return true;
    if (isRecent(await readMarkers(storage, instant.time))) return true;
    const { files, slices } = await this.fileFinder.rollbackFilesOf(table, target);
    return files.some(isRecent) || slices.some(({ logs }) => logs.some(isRecent));
  }
}
