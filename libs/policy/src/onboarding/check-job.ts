import type { SettingProblem } from '@laketender/contracts/onboarding';
import { indexTypeNamed, type WriterJob } from '@laketender/contracts/writer-profile';
import { writerProfileOf } from '../situation.ts';
import {
  isOn,
  mismatch,
  nameIn,
  type CheckedTable,
  type PastedSettings,
  type SettingsRule,
} from './pasted-settings.ts';

// Checks that the writer's job is the one that was declared, and agrees with the table's properties.

export const engineProblems: SettingsRule = (_pasted, subject, { engine }) => {
  const known = writerProfileOf(subject).engine;
  if (engine === known || engine === 'spark') return [];
  const about = {
    setting: 'writer.engine',
    found: known,
    fix: `Set the table's writer.engine to ${engine}.`,
  };
  if (engine === 'flink') {
    const summary =
      'These are Flink options. Unless Flink is declared, we may cluster the table and roll back its writes, which Flink does not survive.';
    return [{ ...about, severity: 'error', summary }];
  }
  // A Spark job beside a Flink job must not change the declared engine, since Flink's state still matters.
  if (known !== 'spark') return [];
  const summary =
    'These are the settings of a stream, and the table is taken for one that a batch job writes.';
  return [{ ...about, severity: 'warning', summary }];
};

/** The latest commits of a stream carry its checkpoint, which shows its engine whatever was declared. */
export const shownEngineProblems: SettingsRule = (_pasted, subject, { engine }) => {
  const shown = subject.facts.writerSigns.engine;
  if ((shown !== 'spark-streaming' && shown !== 'streamer') || shown === engine) return [];
  const declared = writerProfileOf(subject).engine;
  const stream = shown === 'streamer' ? 'Hudi Streamer' : 'a Spark structured stream';
  return [
    {
      // A batch job can write beside the stream.
      severity: declared === shown ? 'warning' : 'error',
      setting: 'writer.engine',
      found: engine,
      summary: `These settings are checked for ${engine}, and the table's latest commits are by ${stream}, which needs others.`,
      fix:
        declared === shown
          ? "Check that stream's settings too."
          : `Set the table's writer.engine to ${shown}, and paste its settings. If another job takes the stream's place, check again once it has written.`,
    },
  ];
};

export const indexProblems: SettingsRule = (pasted, { facts, writer: declaration }, { engine }) => {
  const setting =
    engine === 'flink' ? nameIn(pasted, 'index.type', 'hoodie.index.type') : 'hoodie.index.type';
  const found = pasted.get(setting) ?? null;
  const byDefault = engine === 'flink' ? 'FLINK_STATE' : 'SIMPLE';
  const index = found === null ? byDefault : (indexTypeNamed(found) ?? found);
  const { hasBuckets } = facts.writerSigns;
  if (hasBuckets && index !== 'BUCKET') {
    const summary = 'The file groups are those of a bucket index, and this writer uses another.';
    return [mismatch(pasted, setting, 'BUCKET', summary)];
  }
  const declared = indexTypeNamed(declaration.index ?? '');
  // If an index kept outside the table is not declared, clustering would leave it pointing at replaced files.
  const mustBeDeclared =
    index === 'BUCKET' ? !hasBuckets && !declaration.nonBlocking : /^(HBASE|INMEMORY)$/.test(index);
  if (declared === index || (declared === null && !mustBeDeclared)) return [];
  const summary = `The writer uses the index ${index}, and ${declared ?? 'none'} was declared.`;
  return [{ severity: 'error', setting, found, summary, fix: `Set the table's writer.index to ${index}.` }];
};

/** Checks the kind of job that Flink's options describe against the kind in the table's writer profile. */
export const jobProblems: SettingsRule = (pasted, { facts }, writer) => {
  if (writer.engine !== 'flink') return [];
  const operation = nameIn(pasted, 'write.operation', 'hoodie.datasource.write.operation');
  const merges = facts.type === 'COPY_ON_WRITE' && isOn(pasted, 'write.insert.cluster', false);
  const appends = pasted.get(operation)?.toLowerCase() === 'insert' && !merges;
  const job: WriterJob = appends
    ? 'append'
    : isOn(pasted, 'changelog.enabled', false)
      ? 'changelog'
      : 'upsert';
  const kinds = [job, writer.job];
  const setting = !kinds.includes('append')
    ? 'changelog.enabled'
    : merges
      ? 'write.insert.cluster'
      : operation;
  const isStated = pasted.has(setting) || job === 'changelog' || isWholeDefinition(pasted);
  if (job === writer.job || !isStated || pasted.get(operation)?.toLowerCase() === 'bulk_insert') return [];
  const risk = writer.job === 'append' ? ' We would cluster away file groups that it remembers.' : '';
  return [
    {
      severity: risk ? 'error' : 'warning',
      setting,
      found: pasted.get(setting) ?? null,
      summary: `This job's kind is ${job}, and the table's writers are taken for the kind ${writer.job}.${risk}`,
      fix: `Set the table's writer.job to ${job}.`,
    },
  ];
};

/**
 * The table's properties, not the writer's settings, decide whether Laketender's compaction writes change
 * data.
 */
export const changeDataProblems: SettingsRule = (pasted, { facts }, { engine }) => {
  const setting = nameIn(pasted, 'cdc.enabled', 'hoodie.table.cdc.enabled');
  const { hasChangeData } = facts.properties;
  const isStated = pasted.has(setting) || (engine === 'flink' && isWholeDefinition(pasted));
  if (!isStated || isOn(pasted, setting, false) === hasChangeData) return [];
  const summary = `The table's properties have change data capture ${hasChangeData ? 'on' : 'off'}, and our services go by them.`;
  return [mismatch(pasted, setting, String(hasChangeData), summary)];
};

const PAYLOAD_SETTINGS = [
  'payload.class',
  'write.payload.class',
  'hoodie.datasource.write.payload.class',
  'hoodie.compaction.payload.class',
  '--payload-class',
];

/** Hudi's own compaction merges with the job's payload class. Laketender knows only the table's class. */
export const payloadProblems: SettingsRule = (pasted, { facts }) => {
  if (facts.type !== 'MERGE_ON_READ') return [];
  const { payloadClass } = facts.properties;
  return PAYLOAD_SETTINGS.flatMap((setting): SettingProblem | [] => {
    const found = pasted.get(setting);
    if (!found || found === payloadClass) return [];
    const recorded = payloadClass ?? 'no payload class';
    return {
      // From table version 9 on, Hudi records a merge mode in place of its own classes.
      severity: payloadClass === null && found.startsWith('org.apache.hudi.') ? 'warning' : 'error',
      setting,
      found,
      summary: `The writer merges by ${found}, and the table's properties name ${recorded}. We merge by the properties, so a compaction could keep other rows than the writer's own would.`,
      fix: payloadClass
        ? `Set ${setting}=${payloadClass}, or record the writer's class in the table's properties.`
        : `Remove ${setting}, or record the writer's class in the table's properties.`,
    };
  });
};

export function zoneProblems(
  pasted: PastedSettings,
  { timelineZone, writer }: CheckedTable,
): SettingProblem[] {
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

/** A missing option means Flink's default only if the pasted text is a table's whole definition. */
function isWholeDefinition(pasted: PastedSettings): boolean {
  return pasted.has('connector');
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
