import type { AttemptOutcome } from '@laketender/contracts/job-work';
import type { WorkerOptions } from '../options.ts';

/**
 * The output of a table's processes can quote a masked value. This filter keeps that output out of every
 * place that callers other than admins can read.
 */
export class MaskedOutputFilter {
  private constructor(private readonly hasSecrets: boolean) {}

  static async about(tableId: string, { store }: Pick<WorkerOptions, 'store'>): Promise<MaskedOutputFilter> {
    return new MaskedOutputFilter(await store.masks.hasSecrets(tableId));
  }

  /** Returns the text to write to the server's log. */
  forLog(text: string): string {
    return this.hasSecrets ? 'Its table has masks, so the details are not logged.' : text;
  }

  /**
   * Leaves out what follows a step's colon, such as a file's path. A rename during the job can make a masked column
   * the partition field before anyone has recorded that. The job's log has the whole line.
   */
  forProgress(step: string): string {
    return this.hasSecrets ? step.split(': ')[0]! : step;
  }

  /**
   * Hides a failure's reason, since it is copied into decisions and findings. The job's log has it in full.
   */
  forOutcome(outcome: AttemptOutcome): AttemptOutcome {
    return this.hasSecrets && outcome.kind === 'failed'
      ? {
          ...outcome,
          reason: "The table has masks, so the cause is only in the job's log, which admins can read.",
        }
      : outcome;
  }
}
