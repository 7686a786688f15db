import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { StockHudi } from '../stock-hudi.ts';
import type { StreamingJob } from './takeover.ts';

const CHECKPOINT_PAUSE_MS = 500;

/** Where the next checkpoint that holds changes ends the job. */
type Ending = 'after-flush' | 'after-checkpoint' | 'now';

/** A model of a Flink job, on Hudi's Spark write client: see conformance/live/flink_model.py. */
export class ModelledJob implements StreamingJob {
  failure: string | null = null;
  private readonly hudi: StockHudi;
  private ending: Ending | undefined;
  private running: Promise<void> = Promise.resolve();
  private lastStep: Promise<unknown> = Promise.resolve();

  constructor(release: string, table: string, feed: string) {
    this.hudi = new StockHudi(release, dirname(feed), 'conformance.modelled_flink', table, feed);
  }

  async start(pasted = ''): Promise<void> {
    this.ending = undefined;
    await this.step('start', pasted);
    this.running = this.takeCheckpoints().catch((error: Error) => void (this.failure = error.message));
  }

  async stopWithSavepoint(): Promise<void> {
    this.ending = 'now';
    await this.running;
    await this.step('stop');
  }

  async stallCheckpoint(): Promise<void> {
    this.ending = 'after-flush';
    await this.running;
  }

  async dieBeforeCommit(): Promise<void> {
    this.ending = 'after-checkpoint';
    await this.running;
    await this.step('die');
  }

  async read(): Promise<string[]> {
    return (await this.step<string[]>('read')).sort();
  }

  async kill(): Promise<void> {
    this.ending = 'now';
    await this.running;
    await this.step('die');
  }

  /** Ends the JVM. */
  async dispose(): Promise<void> {
    this.ending = 'now';
    await this.running;
    await this.hudi.stop();
  }

  private async takeCheckpoints(): Promise<void> {
    while (this.ending !== 'now') {
      await sleep(CHECKPOINT_PAUSE_MS);
      if (!(await this.step<boolean>('flush'))) continue;
      if (this.ending === 'after-flush') return;
      await this.step('checkpoint');
      if (this.ending === 'after-checkpoint') return;
      await this.step('commit');
    }
  }

  /** The model takes one step at a time. */
  private step<T>(step: string, ...args: string[]): Promise<T> {
    const obey = (): Promise<T> => this.hudi.obey({ step, arguments: args });
    const result = this.lastStep.then(obey, obey);
    this.lastStep = result;
    return result;
  }
}
