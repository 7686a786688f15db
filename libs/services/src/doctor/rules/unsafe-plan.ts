import { joinPath } from '@laketender/storage/storage';
import { readCommittedBlocks } from '@laketender/table-format/file-group/committed-blocks';
import { parseBaseFileName, parseLogFileName } from '@laketender/table-format/file-group/file-name';
import { fileGroupKey } from '@laketender/table-format/file-group/file-slice';
import type { Inventory } from '@laketender/table-format/file-system-view/inventory';
import { affectedByCommit } from '@laketender/table-format/instants/affected-file-groups';
import { isBucketResize } from '@laketender/table-format/instants/bucket-resize';
import { cleansOf, readCleanPlan } from '@laketender/table-format/instants/clean-plan';
import { readReplaceRequest } from '@laketender/table-format/instants/replace-request';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { CompactionOperation } from '@laketender/table-format/timeline/compaction-plan';
import type { Instant } from '@laketender/table-format/timeline/instant';
import type { Check, Fix, Violation } from '../violation.ts';

type Input = Pick<CompactionOperation, 'partition' | 'fileId' | 'baseFile' | 'logFiles'>;

interface Plan {
  instant: Instant;
  /** The plan's name in messages, such as "the compaction 2024…". */
  name: string;
  inputs: Input[];
  /** True for a clustering that cannot commit after any write to its file groups. */
  isExclusive: boolean;
}

/** The cheap part of the `unsafe-plan` rule, which reads only the few `replacecommit`s since a plan. */
export const overtakenPlan: Check = {
  rule: 'unsafe-plan',
  isQuick: true,
  async run(context) {
    const table = await context.table();
    const { completedWrites, pendingWrites } = table.timeline;
    const violations: Violation[] = [];
    for (const instant of pendingWrites.filter(({ action }) => !action.endsWith('compaction'))) {
      const later = completedWrites.filter((write) => isLaterReplacement(write, instant));
      const plan = later.length > 0 ? await planAt(table, instant) : undefined;
      const write = plan && (await firstToReach(table, plan, later));
      if (plan && write) violations.push(overtaken(plan, write));
    }
    return violations;
  },
};

export const unsafePlan: Check = {
  rule: 'unsafe-plan',
  isQuick: false,
  async run(context) {
    const table = await context.table();
    const plans: Plan[] = [];
    const violations: Violation[] = [];
    for (const instant of table.timeline.pendingWrites) {
      const plan = await planAt(table, instant);
      if (!plan) continue;
      const write = await overtakerOf(table, plan);
      if (!write) plans.push(plan);
      else if (!isLaterReplacement(write, instant)) violations.push(overtaken(plan, write));
    }
    if (plans.length === 0) return violations;
    const present = new Set((await context.dataFiles()).files.map(({ path }) => path));
    return [
      ...violations,
      ...(await ofInputs(table, plans, present)),
      ...ofSharedGroups(table, plans),
      ...(await ofOmittedLogs(await context.inventory(), plans)),
    ];
  },
};

/** For each file group of a compaction plan, the committed logs of its slice that the plan does not name. */
export async function omittedLogsOf(
  { table, groups }: Inventory,
  time: string,
  inputs: Input[],
): Promise<Map<Input, string[]>> {
  const { storage, timeline } = table;
  const byKey = new Map(groups.map((group) => [fileGroupKey(group.partition, group.fileId), group]));
  const omitted = new Map<Input, string[]>();
  for (const input of inputs) {
    const { partition, fileId } = input;
    const group = byKey.get(fileGroupKey(partition, fileId));
    const slice = group?.replacedBy
      ? undefined
      : group?.slices.findLast(({ baseInstant }) => baseInstant < time);
    const logFiles = slice?.logFiles.filter(({ name }) => !input.logFiles.includes(name)) ?? [];
    const { blocks } = await readCommittedBlocks(storage, { partition, logFiles }, (each) =>
      timeline.isCommitted(each),
    );
    const names = logFiles
      .map(({ name }) => name)
      .filter((name) => blocks.some(({ path }) => path === joinPath(partition, name)));
    if (names.length > 0) omitted.set(input, names);
  }
  return omitted;
}

async function planAt(table: HudiTable, instant: Instant): Promise<Plan | undefined> {
  if (instant.action.endsWith('compaction')) {
    const inputs = (await table.timeline.compactionPlan(instant)).operations;
    return { instant, name: `the ${instant.action} ${instant.time}`, inputs, isExclusive: false };
  }
  const clustering = (await readReplaceRequest(table, instant))?.clustering;
  if (!clustering) return undefined;
  const inputs = clustering.groups.flatMap(({ slices }) => slices);
  return {
    instant,
    name: `the clustering ${instant.time}`,
    inputs,
    isExclusive: !isBucketResize(clustering),
  };
}

function isLaterReplacement({ action, time }: Instant, plan: Instant): boolean {
  return action === 'replacecommit' && time > plan.time;
}

/**
 * Finds a completed write after which a clustering can never commit. A compaction has no such write, since it
 * skips file groups that were replaced.
 */
async function overtakerOf(table: HudiTable, plan: Plan): Promise<Instant | undefined> {
  if (plan.instant.action.endsWith('compaction')) return undefined;
  const later = table.timeline.completedWrites.filter(({ time }) => time > plan.instant.time);
  const replacements = later.filter((write) => isLaterReplacement(write, plan.instant));
  return firstToReach(table, plan, plan.isExclusive ? [...replacements, ...later] : replacements);
}

async function firstToReach(
  { timeline }: HudiTable,
  { inputs }: Plan,
  writes: Instant[],
): Promise<Instant | undefined> {
  for (const write of inputs.length > 0 ? writes : []) {
    const affected = affectedByCommit(await timeline.commitMetadata(write));
    if (inputs.some(({ partition, fileId }) => affected.touchesGroup(partition, fileId))) return write;
  }
  return undefined;
}

function overtaken({ instant: { time }, name }: Plan, write: Instant): Violation {
  return {
    subject: `overtaken ${time}`,
    about: [time],
    severity: 'critical',
    summary: 'A pending plan can never run, since a later write has changed or replaced its file groups.',
    evidence: `The ${write.action} ${write.time} has a file group of ${name}.`,
    cause:
      'A writer overwrote, dropped or updated them while the plan was pending. The plan holds back archival and cleaning, and a job that ran it would bring old rows back.',
    remedy: 'Roll the plan back.',
    fix: { kind: 'roll-back', time },
  };
}

async function ofInputs(table: HudiTable, plans: Plan[], present: Set<string>): Promise<Violation[]> {
  const toDelete = new Map<string, Instant>();
  for (const clean of cleansOf(table).filter(({ state }) => state !== 'completed')) {
    for (const [partition, names] of (await readCleanPlan(table, clean)).files)
      for (const name of names) toDelete.set(joinPath(partition, name), clean);
  }
  return plans.flatMap((plan) =>
    committedInputsOf(table, plan).flatMap((path): Violation | [] => {
      const clean = toDelete.get(path);
      const about = [plan.instant.time, table.storage.describe(path)];
      const base = { subject: `${plan.instant.time} ${path}`, severity: 'critical', about } as const;
      if (!present.has(path)) {
        return {
          ...base,
          summary: 'A pending plan needs a file that is gone.',
          evidence: `${path}, an input of ${plan.name}.`,
          cause:
            'It was deleted by hand, by a rule of the bucket, or by a cleaner that did not hold the lock.',
          remedy:
            'Do not run the plan: its result would lack those rows. Put the file back from a copy, or restore to a savepoint. Then plan again with the writers paused.',
        };
      }
      if (!clean) return [];
      return {
        ...base,
        summary: 'A pending clean would delete an input of a pending plan.',
        evidence: `The clean ${clean.time} names ${path}, an input of ${plan.name}.`,
        cause: 'The two were planned side by side, without a common lock.',
        remedy: 'Run neither. Set the clean aside, if it has not begun. The next one spares those files.',
        fix: settingAside(table, clean),
      };
    }),
  );
}

/** A plan can name the files of a write that was rolled back afterwards. */
function committedInputsOf({ timeline }: HudiTable, { inputs }: Plan): string[] {
  return inputs.flatMap(({ partition, baseFile, logFiles }) =>
    [baseFile ?? '', ...logFiles]
      .filter((name) => {
        const log = parseLogFileName(name);
        const file = log ?? parseBaseFileName(name);
        return file && !log?.isCdc && timeline.isCommitted(file.instant);
      })
      .map((name) => joinPath(partition, name)),
  );
}

function ofSharedGroups(table: HudiTable, plans: Plan[]): Violation[] {
  const claims = new Map<string, Plan>();
  // Hudi lets a compaction overtake a log compaction of the same group.
  return plans
    .filter(({ instant }) => instant.action !== 'logcompaction')
    .flatMap((plan) =>
      plan.inputs.flatMap(({ partition, fileId }): Violation | [] => {
        const key = fileGroupKey(partition, fileId);
        const other = claims.get(key) ?? plan;
        claims.set(key, other);
        if (other === plan) return [];
        const clustering = [plan, other].find(
          ({ instant }) => instant.action !== 'compaction' && instant.state === 'requested',
        );
        return {
          subject: `${plan.instant.time} ${key}`,
          about: [plan.instant.time, other.instant.time],
          severity: 'critical',
          summary: 'Two pending plans have the same file group.',
          evidence: `${joinPath(partition, fileId)} is in ${other.name} and in ${plan.name}.`,
          cause: 'Two planners ran side by side, without a common lock.',
          remedy:
            'Run neither. A clustering that has not begun can be set aside. Of two compactions, take the later one back with the writers paused, unless a log bears its time.',
          fix: clustering && settingAside(table, clustering.instant),
        };
      }),
    );
}

async function ofOmittedLogs(inventory: Inventory, plans: Plan[]): Promise<Violation[]> {
  const violations: Violation[] = [];
  for (const { instant, name, inputs } of plans.filter((plan) => plan.instant.action === 'compaction')) {
    for (const [{ partition }, logs] of await omittedLogsOf(inventory, instant.time, inputs)) {
      violations.push(
        ...logs.map((log): Violation => ({
          subject: `${instant.time} ${joinPath(partition, log)}`,
          severity: 'critical',
          summary: "A compaction plan leaves out a committed log, so Hudi's compactor would lose its rows.",
          evidence: `${joinPath(partition, log)} is missing from ${name}.`,
          cause: 'It was planned while a write was in flight, or from a metadata table that lacked the file.',
          remedy:
            'Let no job run it. Roll back any attempt at it, and with the writers paused, write the plan again with all logs of its slices.',
          fix: instant.state === 'requested' ? { kind: 'replan', time: instant.time } : undefined,
        })),
      );
    }
  }
  return violations;
}

function settingAside({ timeline }: HudiTable, instant: Instant): Fix | undefined {
  return instant.state === 'requested' ? { kind: 'set-aside', path: timeline.pathOf(instant) } : undefined;
}
