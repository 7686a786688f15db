import type { Release } from '@laketender/contracts/derived-work';
import { Prisma } from '../generated/client.ts';
import { databaseNow } from '../sql/statements.ts';
import { storable } from '../text/storable.ts';
import { Repository } from './repository.ts';

const STATE = {
  id: true,
  tableId: true,
  asked: true,
  dueAt: true,
  released: true,
  notBefore: true,
  paused: true,
  gated: true,
  isAtGate: true,
  failures: true,
  sources: { select: { tableId: true, name: true } },
} as const;

/** Where a derived table stands on the way to its next refresh. */
export type RefreshState = Prisma.DerivationGetPayload<{ select: typeof STATE }>;

/** Moves each due refresh through its gate, if it has one, and releases it to the workers. */
export class RefreshOrderRepository extends Repository {
  /** Whether any refresh is due and not yet released. */
  async hasUnreleased(): Promise<boolean> {
    return (
      (await this.db.derivation.count({ where: { dueAt: { not: null }, released: null, paused: false } })) > 0
    );
  }

  states(): Promise<RefreshState[]> {
    return this.db.derivation.findMany({ select: STATE });
  }

  stateOf(id: string): Promise<RefreshState | null> {
    return this.db.derivation.findUnique({ where: { id }, select: STATE });
  }

  async sendToGate({ id, tableId }: RefreshState): Promise<void> {
    await this.db.derivation.updateMany({
      where: { id, gated: true, released: null },
      data: { isAtGate: true },
    });
    this.announce('gate', tableId);
  }

  async leaveGate(id: string): Promise<void> {
    await this.db.derivation.updateMany({ where: { id }, data: { isAtGate: false } });
    this.announce('refresh-order');
  }

  /**
   * Records why a gate is closed. The next try waits for `pauseMs`, unless a source has changed since `state`
   * was read.
   */
  async closeGate({ id, asked }: RefreshState, reason: string, pauseMs: number): Promise<void> {
    const notBefore = new Date((await databaseNow(this.db)).getTime() + pauseMs);
    await this.db.derivation.updateMany({
      where: { id, gated: true },
      data: { gateFailure: storable(reason) },
    });
    await this.db.derivation.updateMany({ where: { id, asked }, data: { notBefore } });
  }

  /** Lets a worker start the refresh. `release` says how far each source may be read. */
  async release({ id, tableId, asked, gated, sources }: RefreshState, release: Release): Promise<void> {
    // An edit may have added a source to the derived table since it was read.
    const known = { every: { tableId: { in: sources.map((source) => source.tableId) } } };
    await this.db.derivation.updateMany({
      where: { id, gated, released: null, sources: known },
      data: { released: asked, release, gateFailure: null },
    });
    this.announce('refresh', tableId);
  }
}
