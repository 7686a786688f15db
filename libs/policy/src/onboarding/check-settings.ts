import type { SettingsCheck } from '@laketender/contracts/onboarding';
import type { WriterEngine } from '@laketender/contracts/writer-profile';
import { writerProfileOf } from '../situation.ts';
import * as job from './check-job.ts';
import { lockProblems, retryProblems } from './check-lock.ts';
import * as protocol from './check-protocol.ts';
import { metadataTriggerProblems, serviceProblems } from './check-services.ts';
import { FLINK_OPTION } from './parse-settings.ts';
import type { CheckedTable, PastedSettings, SettingsRule } from './pasted-settings.ts';
import { STREAM_COMPACTS } from './setting-names.ts';
import { writerProfileAs } from './writer-settings.ts';

const RULES: SettingsRule[] = [
  lockProblems,
  retryProblems,
  protocol.concurrencyProblems,
  protocol.heartbeatProblems,
  protocol.serviceManagerProblems,
  protocol.streamProblems,
  protocol.versionProblems,
  serviceProblems,
  metadataTriggerProblems,
  job.indexProblems,
  job.jobProblems,
  job.changeDataProblems,
  job.payloadProblems,
  job.zoneProblems,
  job.engineProblems,
  job.shownEngineProblems,
];

/**
 * Compares a writer's settings with what the table was declared to be, and names the fix for each difference.
 */
export function checkSettings(
  pasted: PastedSettings,
  subject: CheckedTable,
  engine: WriterEngine = engineOf(pasted, writerProfileOf(subject).engine),
): SettingsCheck {
  const writer = writerProfileAs(subject, engine);
  const problems = RULES.flatMap((rule) => rule(pasted, subject, writer)).sort((a, b) =>
    a.severity.localeCompare(b.severity),
  );
  return {
    engine,
    safe: problems.every(({ severity }) => severity !== 'error'),
    recognised: pasted.size,
    problems,
  };
}

/** Infers the engine from the names of the pasted settings, and falls back to the table's engine. */
function engineOf(pasted: PastedSettings, known: WriterEngine): WriterEngine {
  const has = (name: RegExp): boolean => [...pasted.keys()].some((key) => name.test(key));
  if (pasted.get('connector') === 'hudi' || has(FLINK_OPTION)) return 'flink';
  if (has(/^(--|hoodie\.(delta)?streamer\.)/)) return 'streamer';
  if (has(/^hoodie\.datasource\.write\.streaming\./)) return 'spark-streaming';
  return known === 'spark' && pasted.get(STREAM_COMPACTS)?.toLowerCase() === 'true'
    ? 'spark-streaming'
    : known;
}
