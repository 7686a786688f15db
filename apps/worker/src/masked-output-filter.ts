import type { AttemptOutcome } from '@laketender/contracts';
import type { WorkerOptions } from './worker.ts';

/** Keeps what a table's processes say, which can quote a masked value, from where anyone but admins would read it. */
export class MaskedOutputFilter {
  private constructor(private readonly hasSecrets: boolean) {}

  static async about(tableId: string, { store }: Pick<WorkerOptions, 'store'>): Promise<MaskedOutputFilter> {
    return new MaskedOutputFilter(await store.masks.hasSecrets(tableId));
  }

  /** For the server's log. */
  told(words: string): string {
    return this.hasSecrets ? 'Its table has masks, so the details are not logged.' : words;
  }

  /** A failure's reason goes on into decisions and findings. The job's own log has it whole. */
  settled(outcome: AttemptOutcome): AttemptOutcome {
    return this.hasSecrets && outcome.kind === 'failed'
      ? {
          ...outcome,
          reason: "The table has masks, so the cause is only in the job's log, which admins can read.",
        }
      : outcome;
  }
}
