import type { SettingProblem } from '@laketender/contracts/onboarding';
import type { WriterEngine } from '@laketender/contracts/writer-profile';
import { FALLBACK_METADATA_TRIGGER, METADATA_TRIGGER } from '../metadata-compactor.ts';
import {
  isOn,
  mismatch,
  type CheckedTable,
  type PastedSettings,
  type SettingsRule,
} from './pasted-settings.ts';
import { serviceOwnershipOf, type ServiceOwnership } from './service-ownership.ts';
import { planSettingsOf, SERVICE_SWITCHES } from './service-settings.ts';
import {
  DISABLE_COMPACTION,
  FLINK_METADATA_TRIGGER,
  SERVICES_ENABLED,
  STREAM_COMPACTS,
} from './setting-names.ts';

/** Each service must be run by either the writer or Laketender, never both, and planned by at least one. */
export const serviceProblems: SettingsRule = (pasted, subject, writer) => {
  const ownership = serviceOwnershipOf(subject, writer);
  return [
    ...runByBoth(pasted, writer.engine, ownership),
    ...streamerFlagProblems(pasted, writer.engine, ownership),
    ...plannedByNobody(pasted, subject, writer.engine, ownership),
    ...compactedByNobody(pasted, writer.engine, ownership),
  ];
};

function runsServices(pasted: PastedSettings): boolean {
  return isOn(pasted, SERVICES_ENABLED, true);
}

function runByBoth(
  pasted: PastedSettings,
  engine: WriterEngine,
  { isOurs }: ServiceOwnership,
): SettingProblem[] {
  // Flink's operators and a stream's compactor run pending plans even if `SERVICES_ENABLED` is false.
  const isLive = (setting: string): boolean =>
    runsServices(pasted) || setting === STREAM_COMPACTS || !setting.startsWith('hoodie.');
  return SERVICE_SWITCHES[engine]
    .filter(({ service, setting }) => isOurs(service) && isLive(setting))
    .filter(({ setting, isOnByDefault }) => isOn(pasted, setting, isOnByDefault))
    .map(({ service, setting }) =>
      mismatch(
        pasted,
        setting,
        'false',
        `The writer runs ${service} itself${pasted.has(setting) ? '' : ' by default'}, and would take over or undo ours.`,
      ),
    );
}

function streamerFlagProblems(
  pasted: PastedSettings,
  engine: WriterEngine,
  { isOurs }: ServiceOwnership,
): SettingProblem[] {
  if (engine !== 'streamer' || !isOurs('compaction') || pasted.has(DISABLE_COMPACTION)) return [];
  return [
    {
      severity: 'error',
      setting: DISABLE_COMPACTION,
      found: null,
      summary: 'Without this flag Streamer compacts by itself, and would take over or undo our compactions.',
      fix: `Add the flag ${DISABLE_COMPACTION}`,
    },
  ];
}

function plannedByNobody(
  pasted: PastedSettings,
  { settings, facts }: CheckedTable,
  engine: WriterEngine,
  { writerPlans }: ServiceOwnership,
): SettingProblem[] {
  return (['compaction', 'clustering'] as const).filter(writerPlans).flatMap((service) => {
    const [setting] = planSettingsOf(engine, service);
    if (runsServices(pasted) && isOn(pasted, setting, engine === 'flink' && service === 'compaction'))
      return [];
    const isChosen = settings[service].planner === 'writer';
    const summary = isChosen
      ? `The table's ${service}.planner is "writer", and the writer makes no plans, so nobody would.`
      : `This writer leaves no gap in which we could plan on table version ${facts.tableVersion}, and it makes no plans itself, so the table would not be compacted.`;
    // A batch job that has left no gaps between writes so far may leave some later, so it gets only a
    // warning.
    const severity = isChosen || engine === 'spark' ? 'warning' : 'error';
    return mismatch(pasted, runsServices(pasted) ? setting : SERVICES_ENABLED, 'true', summary, severity);
  });
}

function compactedByNobody(
  pasted: PastedSettings,
  engine: WriterEngine,
  { kept }: ServiceOwnership,
): SettingProblem[] {
  if (kept.compaction === undefined) return [];
  const switches = SERVICE_SWITCHES[engine].filter(({ service }) => service === 'compaction');
  const compacts =
    engine === 'streamer'
      ? !pasted.has(DISABLE_COMPACTION)
      : switches.some(({ setting, isOnByDefault }) => isOn(pasted, setting, isOnByDefault));
  if (compacts && runsServices(pasted)) return [];
  const setting = !runsServices(pasted)
    ? SERVICES_ENABLED
    : engine === 'streamer'
      ? DISABLE_COMPACTION
      : switches[0]!.setting;
  return [
    {
      severity: 'warning',
      setting,
      found: pasted.get(setting) ?? null,
      summary: `The writer does not compact, and we may not either, since ${kept.compaction}.`,
      fix: `Remove ${setting}, unless something else compacts the table.`,
    },
  ];
}

export const metadataTriggerProblems: SettingsRule = (pasted, subject, writer) => {
  const trigger = Number(pasted.get(FLINK_METADATA_TRIGGER) ?? METADATA_TRIGGER);
  if (!serviceOwnershipOf(subject, writer).compactsMetadata || trigger >= FALLBACK_METADATA_TRIGGER)
    return [];
  const summary =
    'On Hudi 1.2.0, the job fails if it starts while its compaction of the metadata table is due.';
  return [mismatch(pasted, FLINK_METADATA_TRIGGER, String(FALLBACK_METADATA_TRIGGER), summary, 'warning')];
};
