import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { repeat, type Loop } from '@laketender/store/loop';
import { Store } from '@laketender/store/store';
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { OPTIONS, type ApiOptions } from '../options.ts';

const LEASE_MS = 6000;
const RENEW_EVERY_MS = 1500;

/**
 * Elects one API replica for the work that only one should do. A frozen leader can briefly overlap with its
 * successor, so that work must still be safe to do twice.
 */
@Injectable()
export class Leadership implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly id = randomUUID();
  private readonly loops: Loop[] = [];
  private leadsUntil = 0;
  private readonly stopper = new AbortController();
  /** Aborted as this replica begins to stop. */
  readonly stopping = this.stopper.signal;

  constructor(
    private readonly store: Store,
    @Inject(OPTIONS) private readonly options: ApiOptions,
  ) {
    setMaxListeners(0, this.stopping);
  }

  get isLeader(): boolean {
    return performance.now() < this.leadsUntil;
  }

  /**
   * Runs `round` repeatedly while this replica is the leader, until it stops. `task` completes the error
   * message "Cannot …".
   */
  whileLeading(task: string, pauseMs: number, round: () => Promise<void>): void {
    let nextAt = 0;
    const ifDue = async (): Promise<void> => {
      if (!this.isLeader || performance.now() < nextAt) return;
      await round().finally(() => (nextAt = performance.now() + (pauseMs > RENEW_EVERY_MS ? pauseMs : 0)));
    };
    // The loop ticks at least as often as the lease is renewed, so that a new leader does not wait through a
    // long pause before its first round.
    this.every(task, Math.min(pauseMs, RENEW_EVERY_MS), ifDue);
  }

  onApplicationBootstrap(): void {
    this.every('elect a leader', RENEW_EVERY_MS, () => this.campaign());
  }

  async onModuleDestroy(): Promise<void> {
    this.stopper.abort();
    await Promise.all(this.loops.map((loop) => loop.stop()));
    if (!this.isLeader) return;
    await this.store.db.leader
      .deleteMany({ where: { holder: this.id } })
      .catch((error: Error) => this.options.log(`The next leader must wait for our lease: ${error.message}`));
  }

  private every(task: string, pauseMs: number, round: () => Promise<void>): void {
    this.loops.push(repeat(pauseMs, round, (error) => this.options.log(`Cannot ${task}: ${error.message}`)));
  }

  /**
   * Acquires or renews the lease. Its expiry goes by the database's clock, and this replica counts it from
   * before sending the statement.
   */
  private async campaign(): Promise<void> {
    const [askedAt, led] = [performance.now(), this.isLeader];
    const won = await this.store.db.$executeRaw`
      INSERT INTO leaders (id, holder, "expiresAt")
      VALUES (1, ${this.id}::uuid, clock_timestamp() + ${LEASE_MS}::int * interval '1 millisecond')
      ON CONFLICT (id) DO UPDATE SET holder = excluded.holder, "expiresAt" = excluded."expiresAt"
      WHERE leaders.holder = excluded.holder OR leaders."expiresAt" < clock_timestamp()`;
    this.leadsUntil = won === 1 ? askedAt + LEASE_MS : 0;
    if (this.isLeader && !led) this.options.log('This replica now leads the scheduler.');
  }
}
