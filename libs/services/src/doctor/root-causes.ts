import { DOCTOR_RULES } from '@laketender/contracts/doctor-rules';
import type { Check, Fix, Violation, Work } from './violation.ts';

export type FoundViolation = Violation & { check: Check };

export interface Effect {
  violation: FoundViolation;
  of: FoundViolation;
}

/**
 * Separates root causes from their effects. A cause loses its repair if another finding must be repaired
 * first.
 */
export function rootCausesOf(found: FoundViolation[]): { violations: FoundViolation[]; effects: Effect[] } {
  const causeOf = causesAmong(found);
  const effects: Effect[] = [];
  const causes: FoundViolation[] = [];
  for (const violation of found) {
    const of = causeOf(violation);
    if (of) effects.push({ violation, of });
    else causes.push(violation);
  }
  const holders = new Map(
    causes.toReversed().flatMap((each) => (each.holds ?? []).map((work) => [work, each])),
  );
  const violations = causes.map((violation) => {
    const work = violation.fix && workOf(violation.fix);
    const holder = work && holders.get(work);
    if (!holder || holder.check.rule === violation.check.rule) return violation;
    return { ...violation, fix: undefined, remedy: `Fix ${holder.check.rule} first: ${holder.summary}` };
  });
  return { violations, effects };
}

function causesAmong(found: FoundViolation[]): (violation: FoundViolation) => FoundViolation | undefined {
  const rankOf = ({ check }: FoundViolation): number => DOCTOR_RULES.indexOf(check.rule);
  const first = new Map<string, FoundViolation>();
  for (const violation of found.toSorted((a, b) => rankOf(b) - rankOf(a)))
    for (const name of [violation.about ?? [], violation.explains ?? []].flat()) first.set(name, violation);
  return (violation) =>
    [...(violation.about ?? []), violation.check.rule]
      .map((name) => first.get(name))
      .find((cause) => cause && rankOf(cause) < rankOf(violation));
}

function workOf(fix: Fix): Work | undefined {
  switch (fix.kind) {
    case 'compact':
      return 'compaction';
    case 'cluster':
      return 'clustering';
    case 'clean':
    case 'delete-replaced':
      return 'cleaning';
    case 'archive':
      return 'archival';
    case 'run-plans':
      return fix.service;
    case 'remove-duplicates':
      return 'deduplication';
    case 'drop-metadata':
      return 'metadata-rebuild';
    case 'set-aside':
    case 'restore-properties':
    case 'break-lock':
    case 'replan':
    case 'hold-cleaning':
    case 'roll-back':
      return undefined;
  }
}
