import type {
  PastedSettings,
  SettingsCheck,
  WriterSettings,
  WriterSettingsQuery,
} from '@laketender/contracts/onboarding';
import { observationSchema } from '@laketender/contracts/timeline';
import type { Caller } from '@laketender/contracts/tokens';
import { SHARED_LOCKS } from '@laketender/locks/lock-spec';
import { checkSettings } from '@laketender/policy/onboarding/check-settings';
import { parseSettings } from '@laketender/policy/onboarding/parse-settings';
import { writerSettingsFor } from '@laketender/policy/onboarding/writer-settings';
import { writerProfileOf } from '@laketender/policy/situation';
import { Store } from '@laketender/store/store';
import { ConflictException, Injectable, UnprocessableEntityException } from '@nestjs/common';
import { ROLES_WITH } from '../auth/access.ts';
import { Situations } from '../scheduler/situations.ts';

@Injectable()
export class OnboardingService {
  constructor(
    private readonly situations: Situations,
    private readonly store: Store,
  ) {}

  async settingsFor(id: string, choice: WriterSettingsQuery): Promise<WriterSettings> {
    const situation = (await this.situations.ofTable(id)).situation();
    const { lock } = situation;
    if (lock === null || lock.provider === 'none') {
      const names = SHARED_LOCKS.map(({ name }) => name);
      throw new ConflictException(
        `Writers must share a lock with us. Declare ${names.slice(0, -1).join(', ')} or ${names.at(-1)} on the table first.`,
      );
    }
    return writerSettingsFor(situation, lock, choice);
  }

  /**
   * Checks a writer's pasted settings. If an operator checks the table's main writer and it passes, scheduled
   * services may run, until a later check fails.
   */
  async check(id: string, { text, engine }: PastedSettings, caller: Caller): Promise<SettingsCheck> {
    const { row, situation } = await this.situations.ofTable(id);
    const pasted = parseSettings(text);
    if (pasted.size === 0) {
      throw new UnprocessableEntityException(
        'The text holds no setting of Hudi. Paste lines such as hoodie.write.lock.provider=…, or JSON.',
      );
    }
    const { timelineZone } = observationSchema.parse((await this.store.tables.detailsOf({ id }))?.summary);
    const subject = { ...situation(), path: row.path, timelineZone };
    const check = checkSettings(pasted, subject, engine);
    // A batch job's settings say nothing about a stream that writes to the same table.
    const isMainWriter = [check.engine, 'spark'].includes(writerProfileOf(subject).engine);
    if (isMainWriter && ROLES_WITH.operator.includes(caller.role))
      await this.store.tableSettings.recordWriterCheck(row, check.safe);
    return check;
  }
}
