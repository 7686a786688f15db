import type { SettingProblem, SettingsCheck, Table, WriterEngine } from '@laketender/contracts';
import { writerProfileOf, type Situation } from '../situation.ts';
import { lockProblems, mismatch, type Pasted } from './check-lock.ts';
import { FLINK_IS_UNTESTED } from './writer-settings.ts';

type Subject = Situation & Pick<Table, 'path'> & { timelineZone: 'LOCAL' | 'UTC' };
type Service = 'compaction' | 'clustering' | 'cleaning' | 'archival';

/** The settings by which a writer runs a service itself, and whether each is on by default. */
const RUNS: Record<'spark' | 'flink', [Service, string, boolean][]> = {
  spark: [
    ['compaction', 'hoodie.compact.inline', true],
    ['compaction', 'hoodie.datasource.compaction.async.enable', false],
    ['clustering', 'hoodie.clustering.inline', false],
    ['clustering', 'hoodie.clustering.async.enabled', false],
    ['cleaning', 'hoodie.clean.automatic', true],
    ['archival', 'hoodie.archive.automatic', true],
  ],
  flink: [
    ['compaction', 'compaction.async.enabled', true],
    ['clustering', 'clustering.async.enabled', false],
    ['cleaning', 'clean.async.enabled', true],
    ['archival', 'hoodie.archive.automatic', true],
  ],
};

/** Compares a writer's settings with what the table was declared to be, and names the fix for each difference. */
export function checkSettings(pasted: Pasted, subject: Subject): SettingsCheck {
  const hasFlinkNames = [...pasted.keys()].some((key) => !/^(hoodie|user)\./.test(key));
  const engine = hasFlinkNames || writerProfileOf(subject).engine === 'flink' ? 'flink' : 'spark';
  const problems = [
    ...lockProblems(pasted, subject.lock, subject.path),
    ...concurrencyProblems(pasted, subject),
    ...serviceProblems(pasted, subject, engine),
    ...indexProblems(pasted, subject, engine),
    ...zoneProblems(pasted, subject),
    ...(engine === 'flink' ? flinkProblems(subject) : []),
  ].sort((a, b) => a.severity.localeCompare(b.severity));
  return {
    engine,
    safe: problems.every(({ severity }) => severity !== 'error'),
    recognised: pasted.size,
    problems,
  };
}

function concurrencyProblems(pasted: Pasted, { facts }: Subject): SettingProblem[] {
  const problems: SettingProblem[] = [];
  const modes = [
    'optimistic_concurrency_control',
    ...(facts.tableVersion > 6 ? ['non_blocking_concurrency_control'] : []),
  ];
  if (!modes.includes(pasted.get('hoodie.write.concurrency.mode')?.toLowerCase() ?? '')) {
    problems.push(
      mismatch(
        pasted,
        'hoodie.write.concurrency.mode',
        modes[0]!,
        'As a single writer, it does not check for our commits.',
      ),
    );
  }
  const [newer, older] = ['hoodie.clean.failed.writes.policy', 'hoodie.cleaner.policy.failed.writes'];
  // Releases before 1.0 know only the older name.
  const setting = pasted.has(newer) && facts.tableVersion > 6 ? newer : older;
  if (pasted.get(setting) !== 'LAZY') {
    problems.push(
      mismatch(
        pasted,
        setting,
        'LAZY',
        'Without it the writer keeps no heartbeat, so nobody can tell its live writes from failed ones.',
      ),
    );
  }
  if (isOn(pasted, 'hoodie.table.service.manager.enabled', false)) {
    problems.push(
      mismatch(
        pasted,
        'hoodie.table.service.manager.enabled',
        'false',
        "Hudi's client for a table service manager makes writes throw.",
      ),
    );
  }
  return problems;
}

function serviceProblems(
  pasted: Pasted,
  { facts, settings }: Subject,
  engine: WriterEngine,
): SettingProblem[] {
  const areOn = engine === 'flink' || isOn(pasted, 'hoodie.table.services.enabled', true);
  // Settings are mostly checked before the table gets a profile, so then every service counts as ours.
  const isObserved = RUNS.spark.every(([service]) => !settings[service].enabled);
  const isOurs = (service: Service): boolean =>
    (isObserved || settings[service].enabled) && (service !== 'compaction' || facts.type === 'MERGE_ON_READ');
  const problems = RUNS[engine === 'flink' ? engine : 'spark']
    .filter(([service, setting, byDefault]) => areOn && isOurs(service) && isOn(pasted, setting, byDefault))
    .map(([service, setting]) =>
      mismatch(
        pasted,
        setting,
        'false',
        `The writer runs ${service} itself${pasted.has(setting) ? '' : ' by default'}, and would take over or undo ours.`,
      ),
    );
  for (const service of ['compaction', 'clustering'] as const) {
    const setting =
      engine === 'flink'
        ? `${service}.schedule.enabled`
        : `hoodie.${service === 'compaction' ? 'compact' : service}.schedule.inline`;
    const plans = areOn && isOn(pasted, setting, engine === 'flink' && service === 'compaction');
    if (plans || !isOurs(service) || settings[service].planner !== 'writer') continue;
    const summary = `The table's ${service}.planner is "writer", and the writer makes no plans, so nobody would.`;
    problems.push({
      ...mismatch(pasted, areOn ? setting : 'hoodie.table.services.enabled', 'true', summary),
      severity: 'warning',
    });
  }
  return problems;
}

function indexProblems(pasted: Pasted, { facts, writer }: Subject, engine: WriterEngine): SettingProblem[] {
  const setting = engine === 'flink' && !pasted.has('hoodie.index.type') ? 'index.type' : 'hoodie.index.type';
  const found = pasted.get(setting) ?? null;
  const index = found?.toUpperCase() ?? (engine === 'flink' ? 'FLINK_STATE' : 'SIMPLE');
  if (facts.writerSigns.hasBuckets && index !== 'BUCKET') {
    return [
      mismatch(
        pasted,
        setting,
        'BUCKET',
        'The file groups are those of a bucket index, and this writer uses another.',
      ),
    ];
  }
  const declared = writer.index?.toUpperCase().replaceAll('-', '_');
  if (declared === index || (declared === undefined && !['BUCKET', 'HBASE', 'INMEMORY'].includes(index)))
    return [];
  const summary = `The writer uses the index ${index}, and ${declared ?? 'none'} was declared.`;
  // Undeclared, an index outside the table would be left pointing at what we cluster away.
  const severity =
    index === 'BUCKET' && facts.writerSigns.hasBuckets && declared === undefined ? 'warning' : 'error';
  return [{ severity, setting, found, summary, fix: `Set the table's writer.index to ${index}.` }];
}

function zoneProblems(pasted: Pasted, { timelineZone, writer }: Subject): SettingProblem[] {
  const setting = 'hoodie.table.timeline.timezone';
  if ((pasted.get(setting)?.toUpperCase() ?? timelineZone) !== timelineZone) {
    return [mismatch(pasted, setting, timelineZone, `The table's timeline is in ${timelineZone} time.`)];
  }
  const found = pasted.get('user.timezone') ?? null;
  if (
    timelineZone === 'UTC' ||
    (writer.timezone !== undefined && (found === null || sameZone(found, writer.timezone)))
  )
    return [];
  const summary =
    writer.timezone === undefined
      ? "Instants are in the writer's own zone, and none was declared, so we must infer it."
      : `The writer's JVM is in ${found}, and ${writer.timezone} was declared.`;
  const fix = `Set the table's writer.timezone to ${found ?? "the zone of the writer's JVM"}.`;
  return [
    {
      severity: writer.timezone === undefined ? 'warning' : 'error',
      setting: 'user.timezone',
      found,
      summary,
      fix,
    },
  ];
}

function flinkProblems(subject: Subject): SettingProblem[] {
  const about = { setting: 'connector', found: null };
  const untested = {
    ...about,
    severity: 'warning',
    summary: FLINK_IS_UNTESTED,
    fix: 'Try it on a copy of the table first.',
  } as const;
  if (writerProfileOf(subject).engine === 'flink') return [untested];
  const summary =
    'These are Flink options. Unless Flink is declared, we may cluster the table and roll back its writes, which Flink does not survive.';
  return [untested, { ...about, severity: 'error', summary, fix: "Set the table's writer.engine to flink." }];
}

/** As in Java, anything but `true` is false. */
function isOn(pasted: Pasted, setting: string, byDefault: boolean): boolean {
  return (pasted.get(setting)?.toLowerCase() ?? String(byDefault)) === 'true';
}

function sameZone(a: string, b: string): boolean {
  const [first, second] = [a, b].map((zone) =>
    zone
      .toLowerCase()
      .replace(/^etc\//, '')
      .replace(/^(gmt|utc)(?=[+-])/, '')
      .replace(/^(gmt|z|\+00:00)$/, 'utc'),
  );
  return first === second;
}
