import { RULES, type Check, type Cure, type Symptom, type Work } from './symptom.ts';

export type FoundSymptom = Symptom & { check: Check };

export interface Effect {
  symptom: FoundSymptom;
  of: FoundSymptom;
}

/**
 * Separates root causes from their effects. A cause loses its repair if another finding must be repaired
 * first.
 */
export function rootCausesOf(found: FoundSymptom[]): { symptoms: FoundSymptom[]; effects: Effect[] } {
  const causeOf = causesAmong(found);
  const effects: Effect[] = [];
  const causes: FoundSymptom[] = [];
  for (const symptom of found) {
    const of = causeOf(symptom);
    if (of) effects.push({ symptom, of });
    else causes.push(symptom);
  }
  const holders = new Map(
    causes.toReversed().flatMap((each) => (each.holds ?? []).map((work) => [work, each])),
  );
  const symptoms = causes.map((symptom) => {
    const work = symptom.cure && workOf(symptom.cure);
    const holder = work && holders.get(work);
    if (!holder || holder.check.rule === symptom.check.rule) return symptom;
    return { ...symptom, cure: undefined, remedy: `Mend ${holder.check.rule} first: ${holder.summary}` };
  });
  return { symptoms, effects };
}

function causesAmong(found: FoundSymptom[]): (symptom: FoundSymptom) => FoundSymptom | undefined {
  const rankOf = ({ check }: FoundSymptom): number => RULES.indexOf(check.rule);
  const first = new Map<string, FoundSymptom>();
  for (const symptom of found.toSorted((a, b) => rankOf(b) - rankOf(a)))
    for (const name of [symptom.about ?? [], symptom.explains ?? []].flat()) first.set(name, symptom);
  return (symptom) =>
    [...(symptom.about ?? []), symptom.check.rule]
      .map((name) => first.get(name))
      .find((cause) => cause && rankOf(cause) < rankOf(symptom));
}

function workOf(cure: Cure): Work | undefined {
  switch (cure.kind) {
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
      return cure.service;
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
