import { setTimeout as sleep } from 'node:timers/promises';
import type { TaskKind } from './kinds.ts';

/** The lease of a task that another process can take over without harm. */
export const SHORT_LEASE_MS = 6000;

/** Runs the tasks of one kind. */
export interface TaskHandler {
  kind: TaskKind;
  /** Further kinds of the same queue, whose tasks it runs in the same slots. */
  otherKinds?: TaskKind[];
  /** The pool or the worker whose tasks it takes. */
  target?: string;
  /** How many of its tasks run at once. */
  slots: number;
  /** How long a run may go without renewing its lease before the task counts as abandoned. */
  leaseMs: number;
  skipsBackground?: boolean;
  /** Whether a drain stops its running tasks. By default they finish. */
  stopsOnDrain?: boolean;
  /** Whether a shutdown gives its running tasks time to finish. By default they are stopped at once. */
  finishesOnShutdown?: boolean;
  /**
   * Does the task's work, and records the result so that the task is no longer due. It may instead return a pause,
   * after which the task runs again. An error is logged, and also pauses the task.
   */
  run(task: Task): Promise<{ pauseMs: number } | void>;
}

/** One run of a task. */
export interface Task {
  kind: TaskKind;
  subject: string;
  /** Names this run's lease. A row that stores it loses it when the lease ends. */
  holder: string;
  /** Aborts when the process asks the run to stop. */
  stopping: AbortSignal;
  /** Aborts when the lease has ended or cannot be renewed. Another process may then start the task. */
  lost: AbortSignal;
  /** Has `beat` called after each renewal of the lease, about once a second, until the run ends. */
  onHeartbeat(beat: () => Promise<void>): void;
  /** A stalled run, such as one whose storage hangs, goes on but takes no slot. */
  setStalled: (isStalled: boolean) => void;
  /** Whether the task would be due again if this run ended now. */
  hasWork(): Promise<boolean>;
}

/**
 * The handler of a kind whose one task does whatever is due in rounds. It repeats `round` while there is work, with
 * a pause that lets changes gather. Two runs can overlap if one is frozen, so a round must be safe to run twice.
 */
export function inRounds(
  kind: TaskKind,
  pauseMs: number,
  round: (ended: AbortSignal) => Promise<void>,
): TaskHandler {
  return {
    kind,
    slots: 1,
    leaseMs: SHORT_LEASE_MS,
    async run(task) {
      const ended = endOf(task);
      do {
        await round(ended);
        // The pause rejects only when the run has ended.
        await sleep(pauseMs, undefined, { signal: ended }).catch(() => undefined);
      } while (!ended.aborted && (await task.hasWork()));
    },
  };
}

/** The handler of a kind whose one task runs again `pauseMs` after each run. */
export function periodically(
  kind: TaskKind,
  pauseMs: number,
  work: (ended: AbortSignal) => Promise<void>,
): TaskHandler {
  return {
    kind,
    slots: 1,
    leaseMs: SHORT_LEASE_MS,
    async run(task) {
      const ended = endOf(task);
      await work(ended);
      return ended.aborted ? undefined : { pauseMs };
    },
  };
}

/** Aborts when a run should end, for either reason. */
export function endOf({ stopping, lost }: Task): AbortSignal {
  return AbortSignal.any([stopping, lost]);
}

/** Like `endOf`, but also aborts once `isWanted`, which is asked at each heartbeat, says no. */
export function endUnless(task: Task, isWanted: () => Promise<boolean>): AbortSignal {
  const unwanted = new AbortController();
  task.onHeartbeat(async () => void ((await isWanted()) || unwanted.abort()));
  return AbortSignal.any([task.stopping, task.lost, unwanted.signal]);
}
