import type { SettingProblem } from '@laketender/contracts/onboarding';
import type { Table } from '@laketender/contracts/tables';
import type { WriterProfile } from '@laketender/contracts/writer-profile';
import type { Situation } from '../situation.ts';

/** A writer's settings by name. A flag of Hudi Streamer is there under its own name, such as `--op`. */
export type PastedSettings = ReadonlyMap<string, string>;

export type CheckedTable = Situation & Pick<Table, 'path'> & { timelineZone: 'LOCAL' | 'UTC' };

/**
 * One rule of the settings check. `writer` is the table's writer profile for the engine of the pasted
 * settings.
 */
export type SettingsRule = (
  pasted: PastedSettings,
  subject: CheckedTable,
  writer: WriterProfile,
) => SettingProblem[];

export function mismatch(
  pasted: PastedSettings,
  setting: string,
  wanted: string,
  summary: string,
  severity: SettingProblem['severity'] = 'error',
): SettingProblem {
  return { severity, setting, found: pasted.get(setting) ?? null, summary, fix: `Set ${setting}=${wanted}` };
}

/** As in Java, anything but `true` is false. */
export function isOn(pasted: PastedSettings, setting: string, byDefault: boolean): boolean {
  return (pasted.get(setting)?.toLowerCase() ?? String(byDefault)) === 'true';
}

/** Of a setting's alternative names, returns the first that was pasted, or `first` if none was. */
export function nameIn(pasted: PastedSettings, first: string, ...others: string[]): string {
  return [first, ...others].find((name) => pasted.has(name)) ?? first;
}
