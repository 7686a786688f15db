import { boundaryOfPlan } from '@laketender/table-format/instants/clean-metadata';
import { cleansOf, readCleanPlan } from '@laketender/table-format/instants/clean-plan';
import { epochMsOf } from '@laketender/table-format/table/clock';
import { instantTimeOf } from '@laketender/table-format/timeline/instant-time';
import { boundaryOf } from '../../cleaning/retention.ts';
import { lastCleanOf, retentionUnder, type CleanerPolicy } from '../cleaner-policy.ts';
import type { DiagnosticContext } from '../diagnostic-context.ts';
import { HOUR } from '../durations.ts';
import type { Check, Violation } from '../violation.ts';

interface Reader {
  who: string;
  /** The reader needs the snapshot as of this time, and every later write. */
  from: string;
  isQuery: boolean;
}

/** A clean that has run, or is going to. */
interface Threat extends Pick<Violation, 'cause' | 'remedy' | 'fix'> {
  what: string;
  boundary: string;
  isPast?: true;
}

const WRITERS_CLEANER =
  "A writer's own cleaner knows nothing of the checkpoints and the query time declared here.";

export const retentionTooShort: Check = {
  rule: 'retention-too-short',
  isQuick: true,
  async run(context) {
    const readers = await readersOf(context);
    if (readers.length === 0) return [];
    const { completedWrites } = (await context.table()).timeline;
    const threats = await threatsTo(context);
    return readers.flatMap(({ who, from, isQuery }): Violation | [] => {
      // A clean keeps the slices that were the latest just before its boundary.
      const cutsOff = ({ boundary, isPast }: Threat): boolean =>
        !(isPast && isQuery) && completedWrites.some(({ time }) => time > from && time < boundary);
      const threat = threats.find(cutsOff);
      if (!threat) return [];
      const { what, boundary, isPast, ...advice } = threat;
      return {
        subject: who,
        severity: 'high',
        summary: isPast
          ? 'A clean has deleted files that a consumer has yet to read.'
          : 'The next clean would delete files that a reader still needs.',
        evidence: `${what} retains commits from ${boundary} on, and ${who} needs those from ${from} on.`,
        ...advice,
      };
    });
  },
};

/**
 * Explains that the last clean has deleted files that a reader at this checkpoint has yet to read, or returns
 * null if it has not.
 */
export async function whyCleanedAway(context: DiagnosticContext, checkpoint: string): Promise<string | null> {
  const last = await lastCleanOf(context);
  const { completedWrites } = (await context.table()).timeline;
  if (!last || !completedWrites.some(({ time }) => time > checkpoint && time < last.boundary)) return null;
  return `The clean ${last.instant.time} has kept only the commits from ${last.boundary} on.`;
}

async function readersOf(context: DiagnosticContext): Promise<Reader[]> {
  const { checkpoints = [], longestQueryHours: hours } = context.input;
  const readers = checkpoints.map(({ name, instant }) => ({
    who: `the consumer ${name}`,
    from: instant,
    isQuery: false,
  }));
  if (!hours) return readers;
  const start = context.now - hours * HOUR;
  const from = instantTimeOf(Math.max(0, start + (await context.clock()).offsetMs(start)));
  return [...readers, { who: `a query of ${hours} h`, from, isQuery: true }];
}

async function threatsTo(context: DiagnosticContext): Promise<Threat[]> {
  const table = await context.table();
  const { keepCommits, keepHours, declaredAt } = context.input;
  const threats: Threat[] = [];
  const last = await lastCleanOf(context);
  if (last) {
    threats.push({
      what: `The clean ${last.instant.time}`,
      boundary: last.boundary,
      isPast: true,
      cause: last.isOurs ? 'The checkpoint was registered after that clean.' : WRITERS_CLEANER,
      remedy: 'Let the consumer start over from a snapshot, and keep the writers from cleaning.',
    });
  }
  for (const clean of cleansOf(table).filter(({ state }) => state !== 'completed')) {
    threats.push({
      what: `The pending clean ${clean.time}`,
      boundary: boundaryOfPlan(await readCleanPlan(table, clean)),
      cause: `It was planned with a shorter retention. ${WRITERS_CLEANER}`,
      remedy: 'Set the plan aside if it has not begun, and keep the writers from cleaning.',
      fix:
        clean.state === 'requested' ? { kind: 'set-aside', path: table.timeline.pathOf(clean) } : undefined,
    });
  }
  const next = async (
    what: string,
    policy: CleanerPolicy,
    advice: Pick<Threat, 'cause' | 'remedy'>,
  ): Promise<void> => {
    const { before } = boundaryOf(table.timeline, await retentionUnder(context, policy));
    if (typeof before !== 'string') threats.push({ what, boundary: before.time, ...advice });
  };
  const remedy =
    "Set hoodie.clean.automatic=false on the writers, or raise their retention. Laketender's cleaner spares what its registered consumers need.";
  if (last?.policy && !last.isOurs && epochMsOf(await context.clock(), last.instant.time) > (declaredAt ?? 0))
    await next("The writer's next clean", last.policy, { cause: WRITERS_CLEANER, remedy });
  // Laketender's own cleaner respects its registered readers. Without declared settings, the given policy
  // describes whichever cleaner the operator runs.
  else if (declaredAt === undefined && (keepCommits ?? keepHours) !== undefined)
    await next(
      'The next clean',
      { keepCommits, keepHours },
      {
        cause: 'Commits come too quickly for this retention.',
        remedy: 'Retain more, or clean with --keep-from.',
      },
    );
  return threats;
}
