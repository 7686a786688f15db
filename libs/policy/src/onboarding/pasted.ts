import type { SettingProblem, Table, WriterProfile } from '@laketender/contracts';
import type { Situation } from '../situation.ts';

/** A writer's settings by name. A flag of Hudi Streamer is there under its own name, such as `--op`. */
export type Pasted = ReadonlyMap<string, string>;

export type Subject = Situation & Pick<Table, 'path'> & { timelineZone: 'LOCAL' | 'UTC' };

/** One part of the check. `writer` is the table's profile under the engine that the settings are for. */
export type SettingsRule = (pasted: Pasted, subject: Subject, writer: WriterProfile) => SettingProblem[];

export function mismatch(
  pasted: Pasted,
  setting: string,
  wanted: string,
  summary: string,
  severity: SettingProblem['severity'] = 'error',
): SettingProblem {
  return { severity, setting, found: pasted.get(setting) ?? null, summary, fix: `Set ${setting}=${wanted}` };
}

/** As in Java, anything but `true` is false. */
export function isOn(pasted: Pasted, setting: string, byDefault: boolean): boolean {
  return (pasted.get(setting)?.toLowerCase() ?? String(byDefault)) === 'true';
}

/** Of the names that one setting has, the first that was pasted, or else the first. */
export function nameIn(pasted: Pasted, first: string, ...others: string[]): string {
  return [first, ...others].find((name) => pasted.has(name)) ?? first;
}
