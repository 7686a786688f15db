import type { SettingProblem } from '@laketender/contracts/onboarding';
import type { WriterEngine } from '@laketender/contracts/writer-profile';
import { FALLBACK_METADATA_TRIGGER, METADATA_TRIGGER } from '../metadata-compactor.ts';
import { divisionOf, type Division } from './division.ts';
import { DISABLE_COMPACTION, FLINK_METADATA_TRIGGER, SERVICES_ENABLED, STREAM_COMPACTS } from './names.ts';
import { isOn, mismatch, type Pasted, type SettingsRule, type Subject } from './pasted.ts';
import { planSettingsOf, SERVICE_SWITCHES } from './service-settings.ts';

/** Each service must be run by either the writer or Laketender, never both, and planned by at least one. */
export const serviceProblems: SettingsRule = (pasted, subject, writer) => {
  const division = divisionOf(subject, writer);
  return [
    ...runByBoth(pasted, writer.engine, division),
    ...streamerFlagProblems(pasted, writer.engine, division),
    ...plannedByNobody(pasted, subject, writer.engine, division),
    ...compactedByNobody(pasted, writer.engine, division),
  ];
};

function runsServices(pasted: Pasted): boolean {
  return isOn(pasted, SERVICES_ENABLED, true);
}

function runByBoth(pasted: Pasted, engine: WriterEngine, { isOurs }: Division): SettingProblem[] {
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

function streamerFlagProblems(pasted: Pasted, engine: WriterEngine, { isOurs }: Division): SettingProblem[] {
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
  pasted: Pasted,
  { settings, facts }: Subject,
  engine: WriterEngine,
  { writerPlans }: Division,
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

function compactedByNobody(pasted: Pasted, engine: WriterEngine, { kept }: Division): SettingProblem[] {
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
  if (!divisionOf(subject, writer).compactsMetadata || trigger >= FALLBACK_METADATA_TRIGGER) return [];
  const summary =
    'On Hudi 1.2.0, the job fails if it starts while its compaction of the metadata table is due.';
  return [mismatch(pasted, FLINK_METADATA_TRIGGER, String(FALLBACK_METADATA_TRIGGER), summary, 'warning')];
};
