import { EventEmitter, once } from 'node:events';
import { messageOf } from '@laketender/common/errors';
import { withLogFields, type Logger } from '@laketender/common/log';
import { repeat } from '@laketender/common/repeat';
import { specOf, type Announce, type TaskKind } from './kinds.ts';
import type { LeaseRepository, TaskRef } from './lease-repository.ts';
import type { Task, TaskHandler } from './task.ts';

const HEARTBEAT_MS = 1000;
const PAUSE_AFTER_ERROR_MS = 2000;

export interface TaskContext {
  leases: LeaseRepository;
  announce: Announce;
  log: Logger;
}

interface Run {
  isStalled: boolean;
  /** The task was delivered again meanwhile, so it may be due even if this run could not claim it. */
  wasRedelivered?: boolean;
  stopping: AbortController;
  ended?: Promise<void>;
}

/** Runs one handler's tasks in this process, each under its lease, and at most `handler.slots` at once. */
export class TaskSlots {
  /** By subject. */
  private readonly runs = new Map<string, Run>();
  private readonly events = new EventEmitter<{ change: [] }>().setMaxListeners(0);
  private isOpen = true;
  private lastError: string | undefined;

  constructor(
    readonly handler: TaskHandler,
    private readonly context: TaskContext,
  ) {}

  get kinds(): TaskKind[] {
    return [this.handler.kind, ...(this.handler.otherKinds ?? [])];
  }

  get running(): number {
    return this.runs.size;
  }

  /** Starts a task if a slot is free. Returns whether the task is now being run here. */
  tryStart(task: TaskRef): boolean {
    const same = this.runs.get(task.subject);
    if (same) return (same.wasRedelivered = true);
    if (!this.takes(task) || this.isFull) return false;
    const run: Run = { isStalled: false, stopping: new AbortController() };
    this.runs.set(task.subject, run);
    run.ended = withLogFields({}, () => this.claimAndRun(task, run));
    return true;
  }

  /** Starts a task once a slot is free, and returns when the task no longer takes that slot. */
  async take(task: TaskRef): Promise<void> {
    while (this.takes(task) && !this.tryStart(task)) await once(this.events, 'change');
    const run = this.runs.get(task.subject);
    while (run && this.runs.get(task.subject) === run && !run.isStalled) await once(this.events, 'change');
  }

  /** While the slots are closed, no task starts. */
  setOpen(isOpen: boolean): void {
    this.isOpen = isOpen;
    this.events.emit('change');
  }

  stopAll(): void {
    for (const { stopping } of this.runs.values()) stopping.abort();
  }

  async allEnded(): Promise<void> {
    for (const { ended } of this.runs.values()) await ended;
  }

  private takes({ isBackground }: TaskRef): boolean {
    return this.isOpen && !(isBackground && this.handler.skipsBackground);
  }

  private get isFull(): boolean {
    return [...this.runs.values()].filter(({ isStalled }) => !isStalled).length >= this.handler.slots;
  }

  private async claimAndRun(task: TaskRef, run: Run): Promise<void> {
    const { leases, announce } = this.context;
    let holder: string | undefined;
    try {
      holder = await leases.claim(task, this.handler.leaseMs);
      if (holder !== undefined) await leases.release(holder, await this.runLeased(task, holder, run));
    } catch (error) {
      this.report(task, error);
    }
    this.runs.delete(task.subject);
    this.events.emit('change');
    // What was announced while this run held the lease was not sent.
    if (holder !== undefined || run.wasRedelivered) announce(task.kind, task.tableId ?? undefined);
  }

  /** Runs the handler while renewing the lease. Returns the pause before the task's next run. */
  private async runLeased(ref: TaskRef, holder: string, run: Run): Promise<number | undefined> {
    if (!this.isOpen) return undefined;
    const { leases, log } = this.context;
    const { leaseMs } = this.handler;
    const lost = new AbortController();
    const expiry = setTimeout(() => lost.abort(), leaseMs);
    const beats: (() => Promise<void>)[] = [];
    const heartbeat = repeat(
      HEARTBEAT_MS,
      async () => {
        if (!(await leases.renew(holder, leaseMs))) return lost.abort();
        expiry.refresh();
        for (const beat of beats) await beat();
      },
      (error) => log.warn(`Cannot renew the lease of the ${ref.kind} task ${ref.subject}: ${error.message}`),
      { pauseFirst: true },
    );
    const task: Task = {
      kind: ref.kind,
      subject: ref.subject,
      holder,
      stopping: run.stopping.signal,
      lost: lost.signal,
      onHeartbeat: (beat) => void beats.push(beat),
      setStalled: (isStalled) => {
        run.isStalled = isStalled;
        this.events.emit('change');
      },
      hasWork: () => leases.hasWork(ref),
    };
    try {
      const next = await this.handler.run(task);
      this.lastError = undefined;
      return next?.pauseMs;
    } catch (error) {
      if (!task.stopping.aborted) this.report(ref, error);
      return PAUSE_AFTER_ERROR_MS;
    } finally {
      await heartbeat.stop();
      clearTimeout(expiry);
    }
  }

  /** An outage that fails every run in the same way is logged once. */
  private report({ kind }: TaskRef, error: unknown): void {
    const message = messageOf(error);
    if (message !== this.lastError) this.context.log.error(`Cannot ${specOf(kind).action}: ${message}`);
    this.lastError = message;
  }
}
