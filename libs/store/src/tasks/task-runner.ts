import { setTimeout as sleep } from 'node:timers/promises';
import { repeat, type Loop } from '@laketender/common/repeat';
import { specOf, type TaskKind } from './kinds.ts';
import type { TaskRef } from './lease-repository.ts';
import type { Consumer, Queues } from './queues.ts';
import type { TaskHandler } from './task.ts';
import { TaskSlots, type TaskContext } from './task-slots.ts';

/** How many tasks of each kind one sweep starts or queues. */
const SWEEP_LIMIT = 100;

export interface RunnerContext extends TaskContext {
  queues: Queues;
  sweepEveryMs: number;
}

/**
 * Runs a process's tasks. The queues deliver them as they are announced. A periodic sweep of the database finds the
 * rest: those that time has made due, and those whose message was lost or never sent.
 */
export class TaskRunner {
  private readonly slots: TaskSlots[];
  /** By queue. One that failed to connect is dropped, and the next sweep tries again. */
  private readonly consumers = new Map<string, Promise<Consumer | undefined>>();
  private readonly closing = new Set<Promise<void>>();
  private sweeping: Loop | undefined;
  private refilling: Promise<void> | undefined;
  private state: 'taking' | 'draining' | 'stopping' = 'taking';

  constructor(
    handlers: TaskHandler[],
    private readonly context: RunnerContext,
  ) {
    this.slots = handlers.filter(({ slots }) => slots > 0).map((handler) => new TaskSlots(handler, context));
  }

  async start(): Promise<void> {
    const { sweepEveryMs, log } = this.context;
    await this.joinQueues();
    this.sweeping = repeat(
      sweepEveryMs,
      () => this.sweep(),
      (error) => log.warn(`Cannot look for tasks: ${error.message}`),
    );
  }

  running(kind: TaskKind): number {
    return this.slotsOf(kind)?.running ?? 0;
  }

  /** A runner that drains starts no task. */
  setDraining(isDraining: boolean): void {
    if (this.state === 'stopping' || isDraining === (this.state === 'draining')) return;
    this.state = isDraining ? 'draining' : 'taking';
    for (const slots of this.slots) {
      slots.setOpen(!isDraining);
      if (isDraining && slots.handler.stopsOnDrain) slots.stopAll();
    }
    if (isDraining) this.leaveQueues();
    else void this.joinQueues();
  }

  /** Starts no more tasks. Those that may finish get `finishMs` for that, and all the others are stopped at once. */
  async stop(finishMs = 0): Promise<void> {
    this.state = 'stopping';
    for (const slots of this.slots) {
      slots.setOpen(false);
      if (!slots.handler.finishesOnShutdown) slots.stopAll();
    }
    this.leaveQueues();
    const allEnded = Promise.all(this.slots.map((slots) => slots.allEnded()));
    await Promise.race([allEnded, sleep(finishMs, undefined, { ref: false })]);
    for (const slots of this.slots) slots.stopAll();
    await Promise.all([allEnded, this.sweeping?.stop(), ...this.closing]);
  }

  private async sweep(): Promise<void> {
    if (this.state !== 'taking') return;
    const { leases, queues, sweepEveryMs } = this.context;
    void this.joinQueues();
    const filters = this.slots.flatMap(({ kinds, handler: { target = '', skipsBackground } }) =>
      kinds.map((kind) => ({ kind, target, skipsBackground })),
    );
    const tasks = await leases.findDue(filters, sweepEveryMs, SWEEP_LIMIT);
    // Starting what fits here, without the queues, keeps all work going while Redis is away.
    const rest = tasks.filter((task) => task.delayMs > 0 || !this.slotsOf(task.kind)?.tryStart(task));
    if (rest.length === 0 || !queues.connected) return;
    this.refilling ??= queues
      .send(rest)
      .catch((error: Error) => queues.report(error))
      .finally(() => (this.refilling = undefined));
  }

  private async joinQueues(): Promise<void> {
    const { queues } = this.context;
    const concurrencies = new Map<string, number>();
    for (const { handler } of this.slots) {
      const name = specOf(handler.kind).queue(handler.target ?? '');
      if (name !== null && queues.connected && !this.consumers.has(name))
        concurrencies.set(name, (concurrencies.get(name) ?? 0) + handler.slots);
    }
    const take = async (task: TaskRef): Promise<void> => this.slotsOf(task.kind)?.take(task);
    for (const [name, concurrency] of concurrencies) {
      const joining: Promise<Consumer | undefined> = queues
        .consume(name, concurrency, take)
        .catch((error: Error) => {
          if (this.consumers.get(name) === joining) this.consumers.delete(name);
          queues.report(error);
          return undefined;
        });
      this.consumers.set(name, joining);
    }
    await Promise.all(this.consumers.values());
  }

  private leaveQueues(): void {
    for (const joining of this.consumers.values()) {
      const closed = joining
        .then((consumer) => consumer?.close())
        .catch((error: Error) => this.context.queues.report(error))
        .finally(() => this.closing.delete(closed));
      this.closing.add(closed);
    }
    this.consumers.clear();
  }

  private slotsOf(kind: TaskKind): TaskSlots | undefined {
    return this.slots.find(({ kinds }) => kinds.includes(kind));
  }
}
