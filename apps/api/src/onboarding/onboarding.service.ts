import { observationSchema } from '@laketender/contracts';
import type {
  PastedSettings,
  SettingsCheck,
  WriterSettings,
  WriterSettingsQuery,
} from '@laketender/contracts';
import { checkSettings, parseSettings, writerSettingsFor } from '@laketender/policy';
import { ConflictException, Injectable, UnprocessableEntityException } from '@nestjs/common';
import { Situations } from '../scheduler/situations.ts';

@Injectable()
export class OnboardingService {
  constructor(private readonly situations: Situations) {}

  async settingsFor(id: string, choice: WriterSettingsQuery): Promise<WriterSettings> {
    const situation = (await this.situations.ofTable(id)).situation();
    const { lock } = situation;
    if (lock === null || lock.provider === 'none') {
      throw new ConflictException(
        'Writers must share a lock with us. Declare filesystem, storage or zookeeper on the table first.',
      );
    }
    return writerSettingsFor(situation, lock, choice);
  }

  async check(id: string, { text, engine }: PastedSettings): Promise<SettingsCheck> {
    const { row, situation } = await this.situations.ofTable(id);
    const pasted = parseSettings(text);
    if (pasted.size === 0) {
      throw new UnprocessableEntityException(
        'The text holds no setting of Hudi. Paste lines such as hoodie.write.lock.provider=…, or JSON.',
      );
    }
    const { timelineZone } = observationSchema.parse(row.observation);
    return checkSettings(pasted, { ...situation(), path: row.path, timelineZone }, engine);
  }
}
