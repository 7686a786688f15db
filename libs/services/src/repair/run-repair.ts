import { errorCodeOf, HeldError, RefusedError } from '@laketender/common/errors';
import type { DoctorRule } from '@laketender/contracts/doctor-rules';
import type { SettingsOf } from '@laketender/contracts/services/declarations';
import { startMeter } from '@laketender/engine/run/cost';
import { totalOf, type FileTotals } from '@laketender/engine/run/file-totals';
import type { WritableStorage } from '@laketender/storage/storage';
import { withLockedStorage, type LockedStorage } from '@laketender/table-format/transaction/locked-storage';
import { checksOf, rowBudgetOf, type DiagnosisOptions } from '../doctor/diagnose.ts';
import { DiagnosticContext, type DiagnosticInput } from '../doctor/diagnostic-context.ts';
import { ROOT_CAUSE_CHECKS } from '../doctor/holds.ts';
import { findingsOf, runChecks, type CheckResults, type Finding } from '../doctor/run-checks.ts';
import type { Check, Fix, Violation } from '../doctor/violation.ts';
import type { Outcome, ServicePlan, ServiceReceipt } from '../service/outcome.ts';
import type { RunOptions } from '../service/run-options.ts';
import type { TableHandle } from '../service/table-handle.ts';
import { breakLock } from './break-lock.ts';
import { removeDuplicates } from './duplicate-keys/remove-duplicates.ts';
import { applyFileFix, checkFileFix, describeFileFix, isFileFix, type FileFix } from './file-fixes.ts';
import { mismatchOf, predictRows, undoRepair, type RowPrediction } from './row-prediction.ts';
import { serviceStepsOf, type ServiceRun } from './service-fixes.ts';
import { UndoJournal } from './undo-journal.ts';

type RepairOptions = Omit<DiagnosisOptions, 'lock'> & RunOptions & SettingsOf<'repair'>;

/** One step of a repair. Its totals count the files that it reads or removes. */
export interface RepairPlan extends ServicePlan {
  rule: DoctorRule;
  action: string;
}

export interface RepairReceipt extends ServiceReceipt {
  service: 'repair';
  engine: 'native';
  rule: DoctorRule;
  actions: string[];
  /** The folder of the table that holds a copy of each removed file. `after` counts those copies. */
  keptIn: string | null;
}

/** `findings` are the rule's current findings in a dry run, and those that remain after a real repair. */
export type RepairOutcome = Outcome<RepairPlan, RepairReceipt> & { findings: Finding[] };

interface Repair {
  handle: TableHandle;
  storage: WritableStorage;
  checks: Check[];
  /** The caller's options, with what the handle declares about the writers. */
  options: RepairOptions & Pick<TableHandle, 'lock' | 'writer'> & Pick<DiagnosticInput, 'timezone'>;
  journal: UndoJournal;
  plans: RepairPlan[];
  notes: string[];
}

/**
 * Carries out the repairs of one rule that need no person, and then checks the table again. It predicts which
 * rows will change, and undoes the repair if any other row does.
 */
export async function runRepair(handle: TableHandle, input: RepairOptions): Promise<RepairOutcome> {
  const { storage, lock, writer } = handle;
  const options = { ...input, lock, writer, timezone: writer.timezone };
  const { rule, dryRun } = options;
  const cost = startMeter();
  // No budget by default: full checks may have needed several runs to reach the reported duplicate keys.
  const maxMergeBytes = options.maxMergeBytes ?? (rule === 'duplicate-keys' ? Infinity : undefined);
  const checks = checksOf(rowBudgetOf({ ...options, maxMergeBytes })).filter((check) => check.rule === rule);
  const repair: Repair = {
    handle,
    storage,
    checks,
    options,
    journal: new UndoJournal(),
    plans: [],
    notes: [],
  };
  const found = await checkRule(repair);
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
  const { plans, notes, journal } = repair;
  const reason = notes.length > 0 ? { reason: [...new Set(notes)].join(' ') } : {};
  if (dryRun || plans.length === 0)
    return { status: dryRun ? 'dry-run' : 'nothing-to-do', plans, receipts: [], findings, ...reason };

  const after = await checkRule(repair);
  const receipt: RepairReceipt = {
    service: 'repair',
    engine: 'native',
    instant: null,
    plannedBy: 'laketender',
    rolledBackAttempt: false,
    rule,
    actions: plans.map(({ action }) => action),
    verified: repairsOf(after).length === 0,
    before: totalOf(plans),
    after: journal.kept,
    keptIn: journal.kept.files > 0 ? journal.folder : null,
    ...cost(),
  };
  return {
    status: 'done',
    plans,
    receipts: [receipt],
    findings: findingsOf(after.violations),
    ...reason,
  };
}

async function checkRule({ storage, checks, options }: Repair): Promise<CheckResults> {
  const { rule } = options;
  const causes = ROOT_CAUSE_CHECKS.filter((check) => check.rule !== rule);
  const all = await runChecks(storage, [...causes, ...checks], options, options.signal);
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
    for (const fix of repairsOf({ violations: await check.run(context) })) called.add(JSON.stringify(fix));
  const due = fixes.filter((fix) => called.has(JSON.stringify(fix)));
  if (due.length < fixes.length)
    repair.notes.push('The table changed meanwhile, and what no longer needs a repair was left alone.');
  return { context, due };
}

async function breakLocks(repair: Repair, fixes: Fix[]): Promise<void> {
  const { storage, options, journal } = repair;
  const locks = fixes.filter((fix) => fix.kind === 'break-lock');
  if (locks.length === 0) return;
  const { context, due } = await confirmed(repair, locks);
  for (const { path } of due) {
    const bytes = options.dryRun ? Buffer.alloc(0) : await breakLock(path, repair.handle, context);
    if (!bytes) continue;
    record(repair, `Break the lock ${path}`, { files: 1, bytes: bytes.length });
    if (!options.dryRun) await journal.keepBytes(storage, path, bytes);
  }
}

async function repairFiles(repair: Repair, fixes: FileFix[]): Promise<void> {
  if (fixes.length === 0) return;
  const { storage, options, journal } = repair;
  const carryOut = async (hold: LockedStorage | null): Promise<void> => {
    // The lock is held throughout, so only the affected partitions are listed where that is enough.
    const named = fixes.map((fix) => (fix.kind === 'set-aside' ? fix.partition : undefined));
    const { context, due } = await confirmed(
      repair,
      fixes,
      named.every((each) => each !== undefined) ? [...new Set(named)] : undefined,
    );
    for (const fix of due) await checkFileFix(fix, context);
    if (due.length === 0) return;
    const prediction = await predictRows(context, due, rowBudgetOf(options));
    for (const fix of due) {
      const file = fix.kind === 'set-aside' ? await storage.stat(fix.path) : null;
      record(repair, describeFileFix(fix), { files: file ? 1 : 0, bytes: file?.size ?? 0 });
      if (hold) await applyFileFix(fix, context, hold);
    }
    recordPrediction(repair, prediction);
    const mismatch = hold && (await mismatchOf(prediction, new DiagnosticContext(storage, context.input)));
    if (hold && mismatch) await undoRepair(prediction, mismatch, hold.storage, journal);
  };
  await (options.dryRun
    ? carryOut(null)
    : withLockedStorage(journal.around(storage), options, 'the repair', carryOut));
}

async function removeDuplicateRows(repair: Repair, fixes: Fix[]): Promise<void> {
  const removals = fixes.filter((fix) => fix.kind === 'remove-duplicates');
  const scope = removals[0]?.scope;
  if (scope === undefined) return;
  const partitions = removals.flatMap((removal) => removal.partitions);
  const target = { scope, partitions, hidesValues: repair.options.hasMasks === true };
  for (const { action, ...totals } of await removeDuplicates(
    repair.handle,
    target,
    repair.options,
    repair.journal,
  ))
    record(repair, action, totals);
}

/**
 * Runs the repairs that need a service. Each service takes the lock and checks its own preconditions under
 * it.
 */
async function runServices(repair: Repair, fixes: Fix[]): Promise<void> {
  const { storage, options, journal, notes } = repair;
  const { signal, onProgress, timing, dryRun, memoryBytes, force, quietMinutes } = options;
  // The Spark engine would keep no copies of the files that it removes.
  const run: ServiceRun = {
    signal,
    onProgress,
    timing,
    dryRun,
    memoryBytes,
    force,
    quietMinutes,
    engine: 'native',
  };
  const journalled = { ...repair.handle, storage: journal.around(storage) };
  const context = new DiagnosticContext(storage, options);
  const steps = await serviceStepsOf(fixes, context);
  if (steps.length === 0) return;
  const prediction = await despiteCleaners(repair, (fresh) =>
    predictRows(fresh, fixes, rowBudgetOf(options)),
  );
  const earlier = repair.plans.length;
  for (const step of steps) {
    try {
      const { plans, reason } = await step.run(journalled, run);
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
  recordPrediction(repair, prediction);
  const mismatch = dryRun ? null : await despiteCleaners(repair, (fresh) => mismatchOf(prediction, fresh));
  if (mismatch !== null)
    await withLockedStorage(storage, options, 'the repair', (hold) =>
      undoRepair(prediction, mismatch, hold.storage, journal),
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

function recordPrediction(repair: Repair, { changes, summary }: RowPrediction): void {
  for (const change of changes) record(repair, change, { files: 0, bytes: 0 });
  repair.notes.push(summary);
}

function record({ plans, options }: Repair, action: string, totals: FileTotals): void {
  plans.push({ instant: null, rule: options.rule, action, ...totals });
  if (!options.dryRun) options.onProgress?.(action);
}
