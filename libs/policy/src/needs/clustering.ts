import type { Measure } from '@laketender/contracts/decisions';
import { formatBytes, formatCount, formatDuration } from '../format.ts';
import { writerProfileOf, type Situation } from '../situation.ts';
import { MINUTE } from '../units.ts';
import { FILE_COST, pendingPlan, sum, type Need } from './need.ts';

/** At this multiple of `minSmallFiles`, small files slow queries enough to be merged, whatever their size. */
const MANY_FILES_FACTOR = 5;

export function clusteringNeed(situation: Situation): Need {
  if (situation.facts.writerSigns.hasBuckets)
    return { reason: 'A bucket index finds a key by its file group, so the table is not clustered.' };
  if (writerProfileOf(situation).keepsLocationsOutside)
    return { reason: 'The writers keep file locations outside the table, so it is not clustered.' };
  return pendingPlan(situation, 'clustering') ?? smallFileNeed(situation);
}

function smallFileNeed(situation: Situation): Need {
  const { facts, settings, now } = situation;
  // A clustering plan for Spark makes updates of its file groups fail. With that engine, the writer must be
  // declared as append-only: the latest commits are not enough evidence.
  const { job } = settings.scheduling.engine === 'spark' ? situation.writer : writerProfileOf(situation);
  const onlyAppends = job === 'append';
  const { minSmallFiles, targetFileBytes, quietMinutes, sortBy, layout, maxBytes, planner } =
    settings.clustering;
  const partitions = facts.crowded.map(({ partition, lastWriteAt, bytes, sizes }) => {
    const small = sizes.filter((size) => size < targetFileBytes / 2);
    // A clustering that sorts reads the large files too.
    const read = sortBy.length > 0 ? bytes : sum(small);
    const quietAt = Date.parse(lastWriteAt) + quietMinutes * MINUTE;
    const isReady = quietAt <= now || (onlyAppends && isWorthMergingNow(small, minSmallFiles));
    return { partition, small: small.length, read, quietAt, isReady };
  });
  const most = Math.max(0, ...partitions.map(({ small }) => small));
  const measures: Measure[] = [
    { name: 'Small files in one partition', unit: 'count', value: most, limit: minSmallFiles },
  ];
  const enough = `${minSmallFiles} files under ${formatBytes(targetFileBytes / 2)}`;
  const crowded = partitions.filter(({ small }) => small >= minSmallFiles);
  const have = (count: number): string =>
    `${formatCount(count, 'partition')} ${count === 1 ? 'has' : 'have'} at least ${enough}`;
  const reason = crowded.length === 0 ? `No partition has ${enough}.` : `${have(crowded.length)}.`;

  const quiet = crowded.filter(({ isReady }) => isReady);
  const isBeingAppended = quiet.some(({ quietAt }) => quietAt > now);
  const silence = isBeingAppended
    ? 'the writers only add files'
    : `no write for ${formatDuration(quietMinutes * MINUTE)}`;
  if (quiet.length === 0) {
    const nextAt = crowded.length > 0 ? Math.min(...crowded.map(({ quietAt }) => quietAt)) : undefined;
    const orGrowth = onlyAppends ? ', or enough new files to be worth a rewrite' : '';
    return { reason, measures, next: `A partition with ${enough}, and ${silence}${orGrowth}.`, nextAt };
  }
  if (planner === 'writer') {
    const reason = `${have(quiet.length)}, and ${silence}. The writer plans clusterings, and has made no plan for them.`;
    return { reason, measures, heldBy: 'writer-plan', next: 'A plan of the writer.' };
  }
  const [files, bytes] = [sum(quiet.map(({ small }) => small)), sum(quiet.map(({ read }) => read))];
  const part = Math.min(1, maxBytes / bytes);
  return {
    reason: `${have(quiet.length)}, and ${silence}.`,
    measures,
    work: {
      request: {
        service: 'clustering',
        engine: settings.scheduling.engine,
        partitions: quiet.map(({ partition }) => partition),
        targetFileBytes,
        quietMinutes: isBeingAppended ? 0 : quietMinutes,
        maxBytes,
        ...(sortBy.length > 0 && { sortBy, layout }),
      },
      files: Math.ceil(files * part),
      bytes: Math.min(bytes, maxBytes),
      benefit: (files - quiet.length) * FILE_COST * part,
    },
  };
}

/**
 * In a partition that still grows, each merge rewrites the result of the previous one. So a merge is
 * worthwhile only if the other files add up to half the size of the largest, or if there are many files.
 */
function isWorthMergingNow(sizes: number[], minSmallFiles: number): boolean {
  const largest = Math.max(0, ...sizes);
  return sum(sizes) - largest >= largest / 2 || sizes.length >= MANY_FILES_FACTOR * minSmallFiles;
}
