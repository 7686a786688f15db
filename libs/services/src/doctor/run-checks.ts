import { LaketenderError, NotATableError } from '@laketender/common/errors';
import { groupBy } from '@laketender/common/group-by';
import { DOCTOR_RULES, type DoctorRule } from '@laketender/contracts/doctor-rules';
import type { Storage } from '@laketender/storage/storage';
import { DiagnosticContext, type DiagnosticInput } from './diagnostic-context.ts';
import type { Reading } from './reading.ts';
import { rootCausesOf, type Effect, type FoundViolation } from './root-causes.ts';
import { SEVERITIES, type Check, type Severity, type Violation } from './violation.ts';

export interface Finding {
  rule: DoctorRule;
  severity: Severity;
  summary: string;
  evidence: string;
  cause: string;
  remedy: string;
  /** Whether `doctor --fix` has a repair for the finding. */
  repairable: boolean;
}

export interface CheckResults {
  violations: FoundViolation[];
  /** Faults that are only consequences of one of the `violations`. */
  effects: Effect[];
  /** The checks that some other fault kept from running. */
  unchecked: { rule: DoctorRule; reason: string }[];
}

const MAX_EVIDENCE = 5;

/**
 * Runs the checks. Writers go on meanwhile, and a commit, a clean or a rollback during a reading can look
 * like damage. So a serious fault must show again in a second reading. If the caller has just made a
 * `reading`, it serves as the first.
 */
export async function runChecks(
  storage: Storage,
  checks: Check[],
  input: DiagnosticInput,
  signal?: AbortSignal,
  reading?: Reading,
): Promise<CheckResults> {
  if (!reading) await assertLooksLikeTable(storage);
  const first = await read(new DiagnosticContext(storage, input, reading), checks, signal);
  const isSerious = ({ severity, fix }: Violation): boolean =>
    severity === 'critical' || severity === 'high' || fix?.kind === 'set-aside';
  const inDoubt = new Set([
    ...first.failed.keys(),
    ...first.violations.filter((each) => isSerious(each) && !each.check.isSteady).map(({ check }) => check),
  ]);
  const second = await read(new DiagnosticContext(storage, input), [...inDoubt], signal);
  const seen = new Set(first.violations.map(({ check, subject }) => `${check.rule} ${subject}`));
  return {
    ...rootCausesOf([
      ...first.violations.filter(({ check }) => !inDoubt.has(check)),
      ...second.violations.filter(
        ({ check, subject }) => first.failed.has(check) || seen.has(`${check.rule} ${subject}`),
      ),
    ]),
    unchecked: [
      ...new Map([...second.failed].map(([{ rule }, reason]) => [rule, { rule, reason }])).values(),
    ],
  };
}

/**
 * Groups the faults of each kind into one finding. The most severe come first, and within a severity, causes
 * come before their effects.
 */
export function findingsOf(violations: CheckResults['violations']): Finding[] {
  const kinds = groupBy(violations, ({ check, severity, summary }) => `${check.rule} ${severity} ${summary}`);
  return [...kinds.values()]
    .map((all): Finding => {
      const [{ check, severity, summary, cause, remedy }] = all as [(typeof all)[number]];
      const shown = all.slice(0, MAX_EVIDENCE).map(({ evidence }) => evidence);
      if (all.length > shown.length)
        shown.push(`And ${(all.length - shown.length).toLocaleString('en')} more.`);
      const repairable = all.some(({ fix }) => fix !== undefined);
      return { rule: check.rule, severity, summary, evidence: shown.join('\n'), cause, remedy, repairable };
    })
    .sort(
      (a, b) =>
        SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) ||
        DOCTOR_RULES.indexOf(a.rule) - DOCTOR_RULES.indexOf(b.rule),
    );
}

async function assertLooksLikeTable(storage: Storage): Promise<void> {
  if ((await storage.listNames('.hoodie')).length > 0) return;
  const cause = (await storage.stat('')) ? 'it has no .hoodie/hoodie.properties' : 'it does not exist';
  throw new NotATableError(`${storage.location} is not a Hudi table: ${cause}.`);
}

async function read(
  context: DiagnosticContext,
  checks: Check[],
  signal: AbortSignal | undefined,
): Promise<{ violations: CheckResults['violations']; failed: Map<Check, string> }> {
  const found: CheckResults['violations'][] = [];
  const failed = new Map<Check, string>();
  for (const check of checks) {
    signal?.throwIfAborted();
    try {
      found.push((await check.run(context)).map((violation) => ({ ...violation, check })));
    } catch (error) {
      signal?.throwIfAborted();
      if (!(error instanceof LaketenderError)) throw error;
      failed.set(check, error.message);
    }
  }
  return { violations: found.flat(), failed };
}

/**
 * Runs `read`, and returns the error of class `kind` that it throws, or undefined if it succeeds. This lets a
 * check that reads many things go on after one fails.
 */
export async function faultIn<Kind extends LaketenderError>(
  kind: new (...parts: never[]) => Kind,
  read: () => Promise<unknown>,
): Promise<Kind | undefined> {
  try {
    await read();
    return undefined;
  } catch (error) {
    if (error instanceof kind) return error;
    throw error;
  }
}
