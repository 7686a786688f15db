import { errorCodeOf, HeldError, RefusedError } from '@laketender/common/errors';
import {
  startMeter,
  totalOf,
  type Footprint,
  type Outcome,
  type ServicePlan,
  type ServiceReceipt,
} from '@laketender/engine/run/outcome';
import { openWritableStorage } from '@laketender/storage/open-storage';
import type { WritableStorage } from '@laketender/storage/storage';
import { underBareLock, type BareHold } from '@laketender/table-format/transaction/bare-hold';
import { breakLock } from './break-lock.ts';
import { checksOf, readingOf, type DiagnosisOptions } from './diagnose.ts';
import { DiagnosticContext } from './diagnostic-context.ts';
import { removeDuplicates } from './duplicate-keys/remove-duplicates.ts';
import { examine, findingsOf, type Examination, type Finding } from './examine.ts';
import { applyFileFix, checkFileFix, describeFileFix, isFileFix, type FileFix } from './file-fixes.ts';
import { ROOT_CAUSE_CHECKS } from './holds.ts';
import { Keeper } from './keeping.ts';
import { breachOf, promiseOf, undoBreach, type RowPromise } from './row-promise.ts';
import { serviceStepsOf, type ServiceRun } from './service-fixes.ts';
import type { Check, Fix, RuleName, Violation } from './violation.ts';

export type RepairOptions = Omit<DiagnosisOptions, 'lock'> & ServiceRun & { rule: RuleName };

/** One step of a repair. Its footprint is the files that it reads or removes. */
export interface RepairPlan extends ServicePlan {
  rule: RuleName;
  action: string;
}

export interface RepairReceipt extends ServiceReceipt {
  service: 'repair';
  engine: 'native';
  rule: RuleName;
  actions: string[];
  /** The folder of the table that holds a copy of each removed file. `after` counts those copies. */
  keptIn: string | null;
}

/** `findings` are the rule's current findings in a dry run, and those that remain after a real repair. */
export type RepairOutcome = Outcome<RepairPlan, RepairReceipt> & { findings: Finding[] };

interface Repair {
  storage: WritableStorage;
  checks: Check[];
  options: RepairOptions;
  keeper: Keeper;
  plans: RepairPlan[];
  notes: string[];
}

/**
 * Carries out the repairs of one rule that need no person, and then checks the table again. It predicts which
 * rows will change, and undoes the repair if any other row does.
 */
export async function repairTable(location: string, options: RepairOptions): Promise<RepairOutcome> {
  const { rule, dryRun } = options;
  const cost = startMeter();
  const storage = options.storage ?? openWritableStorage(location);
  // No budget by default: full checks may have needed several runs to reach the reported duplicate keys.
  const maxMergeBytes = options.maxMergeBytes ?? (rule === 'duplicate-keys' ? Infinity : undefined);
  const checks = checksOf(readingOf({ ...options, maxMergeBytes })).filter((check) => check.rule === rule);
  const repair: Repair = { storage, checks, options, keeper: new Keeper(), plans: [], notes: [] };
  const found = await examineFor(repair);
  const findings = findingsOf(found.violations);
  const fixes = repairsOf(found);
  const cause = found.effects[0]?.of;
  if (cause && fixes.length === 0) {
    throw new HeldError(
      `${storage.location}: what ${rule} finds is an effect of ${cause.check.rule}, so fix that. ${cause.summary} ${cause.evidence}`,
    );
  }
  if (findings.length === 0)
    return {
      status: 'nothing-to-do',
      plans: [],
      receipts: [],
      findings,
      reason: `The table has no finding of ${rule}.`,
    };
  if (fixes.length === 0) {
    const remedies = findings.map(({ summary, remedy }) => `${summary} ${remedy}`).join(' ');
    throw new RefusedError(`${storage.location}: this is for a person to fix. ${remedies}`);
  }

  await breakLocks(repair, fixes);
  await repairFiles(repair, fixes.filter(isFileFix));
  await removeDuplicateRows(repair, fixes);
  await runServices(repair, fixes);
  const { plans, notes, keeper } = repair;
  const reason = notes.length > 0 ? { reason: [...new Set(notes)].join(' ') } : {};
  if (dryRun || plans.length === 0)
    return { status: dryRun ? 'dry-run' : 'nothing-to-do', plans, receipts: [], findings, ...reason };

  const after = await examineFor(repair);
  const receipt: RepairReceipt = {
    ...{
      service: 'repair',
      engine: 'native',
      instant: null,
      plannedBy: 'laketender',
      rolledBackAttempt: false,
    },
    ...{ rule, actions: plans.map(({ action }) => action), verified: repairsOf(after).length === 0 },
    ...{
      before: totalOf(plans),
      after: keeper.kept,
      keptIn: keeper.kept.files > 0 ? keeper.folder : null,
      ...cost(),
    },
  };
  return {
    status: 'done',
    plans,
    receipts: [receipt],
    findings: findingsOf(after.violations),
    ...reason,
  };
}

async function examineFor({ storage, checks, options }: Repair): Promise<Examination> {
  const { rule } = options;
  const causes = ROOT_CAUSE_CHECKS.filter((check) => check.rule !== rule);
  const all = await examine(storage, [...causes, ...checks], options, options.signal);
  const found = {
    violations: all.violations.filter(({ check }) => check.rule === rule),
    effects: all.effects.filter(({ violation }) => violation.check.rule === rule),
    unchecked: all.unchecked.filter((each) => each.rule === rule),
  };
  const [unchecked] = found.unchecked;
  if (unchecked && found.violations.length === 0)
    throw new RefusedError(`${unchecked.rule} cannot be checked until this is fixed: ${unchecked.reason}`);
  return found;
}

function repairsOf({ violations }: { violations: Violation[] }): Fix[] {
  return [
    ...new Map(violations.flatMap(({ fix }) => (fix ? [[JSON.stringify(fix), fix] as const] : []))).values(),
  ];
}

/**
 * Checks the table again. Returns the repairs that are still needed (`due`), and the fresh context
 * (`context`).
 */
async function confirmed<C extends Fix>(
  repair: Repair,
  fixes: C[],
  partitions?: string[],
): Promise<{ context: DiagnosticContext; due: C[] }> {
  const context = new DiagnosticContext(repair.storage, { ...repair.options, partitions });
  const called = new Set<string>();
  for (const check of repair.checks)
    for (const fix of repairsOf({ violations: await check.examine(context) }))
      called.add(JSON.stringify(fix));
  const due = fixes.filter((fix) => called.has(JSON.stringify(fix)));
  if (due.length < fixes.length)
    repair.notes.push('The table changed meanwhile, and what no longer needs a repair was left alone.');
  return { context: context, due };
}

async function breakLocks(repair: Repair, fixes: Fix[]): Promise<void> {
  const { storage, options, keeper } = repair;
  const locks = fixes.filter((fix) => fix.kind === 'break-lock');
  if (locks.length === 0) return;
  const { context: context, due } = await confirmed(repair, locks);
  for (const { path } of due) {
    const bytes = options.dryRun ? Buffer.alloc(0) : await breakLock(path, storage, options, context);
    if (!bytes) continue;
    record(repair, `Break the lock ${path}`, { files: 1, bytes: bytes.length });
    if (!options.dryRun) await keeper.keepBytes(storage, path, bytes);
  }
}

async function repairFiles(repair: Repair, fixes: FileFix[]): Promise<void> {
  if (fixes.length === 0) return;
  const { storage, options, keeper } = repair;
  const carryOut = async (hold: BareHold | null): Promise<void> => {
    // The lock is held throughout, so only the affected partitions are listed where that is enough.
    const named = fixes.map((fix) => (fix.kind === 'set-aside' ? fix.partition : undefined));
    const { context: context, due } = await confirmed(
      repair,
      fixes,
      named.every((each) => each !== undefined) ? [...new Set(named)] : undefined,
    );
    for (const fix of due) await checkFileFix(fix, context);
    if (due.length === 0) return;
    const promise = await promiseOf(context, due, readingOf(options));
    for (const fix of due) {
      const file = fix.kind === 'set-aside' ? await storage.stat(fix.path) : null;
      record(repair, describeFileFix(fix), { files: file ? 1 : 0, bytes: file?.size ?? 0 });
      if (hold) await applyFileFix(fix, context, hold);
    }
    recordPromise(repair, promise);
    const breach = hold && (await breachOf(promise, new DiagnosticContext(storage, context.given)));
    if (hold && breach) await undoBreach(promise, breach, hold.storage, keeper);
  };
  await (options.dryRun
    ? carryOut(null)
    : underBareLock(keeper.around(storage), options, 'the repair', carryOut));
}

async function removeDuplicateRows(repair: Repair, fixes: Fix[]): Promise<void> {
  const removals = fixes.filter((fix) => fix.kind === 'remove-duplicates');
  const scope = removals[0]?.scope;
  if (scope === undefined) return;
  const partitions = removals.flatMap((removal) => removal.partitions);
  const target = { scope, partitions, hidesValues: repair.options.hasMasks === true };
  for (const { action, ...footprint } of await removeDuplicates(
    repair.storage,
    target,
    repair.options,
    repair.keeper,
  ))
    record(repair, action, footprint);
}

/**
 * Runs the repairs that need a service. Each service takes the lock and checks its own preconditions under
 * it.
 */
async function runServices(repair: Repair, fixes: Fix[]): Promise<void> {
  const { storage, options, keeper, notes } = repair;
  const { lock, signal, onProgress, timing, timezone, index, writer, dryRun, memoryBytes, force } = options;
  const run: ServiceRun = {
    ...{ lock, signal, onProgress, timing, timezone, index, writer, dryRun, memoryBytes, force },
    quietMinutes: options.quietMinutes,
    // The Spark engine would keep no copies of the files that it removes.
    engine: 'native',
    storage: keeper.around(storage),
  };
  const context = new DiagnosticContext(storage, options);
  const steps = await serviceStepsOf(fixes, context);
  if (steps.length === 0) return;
  const promise = await despiteCleaners(repair, (fresh) => promiseOf(fresh, fixes, readingOf(options)));
  const earlier = repair.plans.length;
  for (const step of steps) {
    try {
      const { plans, reason } = await step.run(run);
      if (reason !== undefined) notes.push(reason);
      // In a dry run, a step can depend on an earlier one that has not happened.
      if (plans.length > 0 || (dryRun && repair.plans.length > 0))
        record(repair, step.action, totalOf(plans));
    } catch (error) {
      // Once the repair has changed something, a refusal is reported as a note instead of thrown.
      if (!(error instanceof RefusedError) || repair.plans.length === 0) throw error;
      notes.push(error.message);
    }
  }
  if (repair.plans.length === earlier) return;
  recordPromise(repair, promise);
  const breach = dryRun ? null : await despiteCleaners(repair, (fresh) => breachOf(promise, fresh));
  if (breach !== null)
    await underBareLock(storage, options, 'the repair', (hold) =>
      undoBreach(promise, breach, hold.storage, keeper),
    );
}

/**
 * Retries `read` once if a file is missing. Without the lock, a writer's cleaner can delete a log after it is
 * listed and before it is read.
 */
async function despiteCleaners<T>(
  { storage, options }: Repair,
  read: (context: DiagnosticContext) => Promise<T>,
): Promise<T> {
  try {
    return await read(new DiagnosticContext(storage, options));
  } catch (error) {
    if (errorCodeOf(error) !== 'ENOENT') throw error;
    return read(new DiagnosticContext(storage, options));
  }
}

function recordPromise(repair: Repair, { changes, summary }: RowPromise): void {
  for (const change of changes) record(repair, change, { files: 0, bytes: 0 });
  repair.notes.push(summary);
}

function record({ plans, options }: Repair, action: string, footprint: Footprint): void {
  plans.push({ instant: null, rule: options.rule, action, ...footprint });
  if (!options.dryRun) options.onProgress?.(action);
}
