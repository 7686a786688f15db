import { messageOf } from '@laketender/common/errors';
import type { Logger } from '@laketender/common/log';
import type { Announce, TaskKind } from './kinds.ts';
import type { LeaseRepository } from './lease-repository.ts';
import type { Queues } from './queues.ts';

const MAX_TASKS = 1000;

/** Sends the queues the tasks that have just fallen due. Announcements that come close together share one query. */
export class Announcer {
  /** For each kind, the tables whose tasks are to be sent, or `all`. */
  private pending = new Map<TaskKind, Set<string> | 'all'>();
  private sending: Promise<void> | undefined;
  private isClosed = false;

  /** `horizonMs` is the time between sweeps. A task that falls due later is left to one of those. */
  constructor(
    private readonly leases: LeaseRepository,
    private readonly queues: Queues,
    readonly horizonMs: number,
    private readonly log: Logger,
  ) {}

  readonly announce: Announce = (kind, tableId) => {
    if (this.isClosed || !this.queues.connected) return;
    const tables = this.pending.get(kind) ?? new Set();
    this.pending.set(kind, tables === 'all' || tableId === undefined ? 'all' : tables.add(tableId));
    this.sending ??= this.sendPending();
  };

  /** Sends what is pending, and then nothing more. */
  async close(): Promise<void> {
    this.isClosed = true;
    await this.sending;
  }

  private async sendPending(): Promise<void> {
    // The caller's other announcements join this one.
    await Promise.resolve();
    while (this.pending.size > 0) {
      const filters = [...this.pending].map(([kind, tables]) => ({
        kind,
        tableIds: tables === 'all' ? undefined : [...tables],
      }));
      this.pending = new Map();
      try {
        const tasks = await this.leases.findDue(filters, this.horizonMs, MAX_TASKS);
        await this.queues.send(tasks).catch((error: Error) => this.queues.report(error));
      } catch (error) {
        this.log.warn(`Cannot announce tasks, so they wait for a sweep: ${messageOf(error)}`);
      }
    }
    this.sending = undefined;
  }
}
