import type { Decision, Finding } from '@laketender/contracts/decisions';
import { formatCount } from './format.ts';
import { writerMakesNoPlans } from './planner.ts';
import { writerProfileOf, type Situation } from './situation.ts';

/**
 * Whether services must wait for evidence that the writers have Laketender's settings. A writer without them
 * takes no lock, so a concurrent commit by Laketender could lose rows.
 */
export function awaitsWriterEvidence({ lock, writer, writerEvidence }: Situation): boolean {
  return lock !== null && lock.provider !== 'none' && writerEvidence === null && writer.confirmed !== true;
}

/** Returns findings about what keeps a table's writers and Laketender's services from working together. */
export function writerFindings(situation: Situation, decisions: Decision[]): Finding[] {
  const isOn = ({ state }: Decision): boolean => state !== 'off';
  if (!decisions.some(isOn)) return [];
  if (awaitsWriterEvidence(situation)) return [UNCONFIRMED];
  const compacts = decisions.some((each) => each.service === 'compaction' && isOn(each));
  return [...(compacts ? missingPlans(situation, decisions) : []), ...contradictedEngine(situation)];
}

const UNCONFIRMED: Finding = {
  rule: 'writer-unconfirmed',
  severity: 'high',
  summary: 'Nothing shows yet that the writers have our settings, so no service runs automatically.',
  evidence:
    'No write with a heartbeat has been seen, and no check of their settings has passed. A writer without those settings takes no lock.',
  remedy:
    "Paste the table's writer settings into every writer. Services start once a write with a heartbeat is seen, an operator's check of the settings passes, or writer.confirmed is set.",
};

function missingPlans(situation: Situation, decisions: Decision[]): Finding[] {
  // If Laketender has found a gap between writes to plan in, no plan is missing.
  const hasGap = decisions.some(
    ({ service, state }) => service === 'compaction' && /^(due|running)$/.test(state),
  );
  const { facts, settings } = situation;
  // If `compaction.planner` is "writer", a missing plan is reported by the `held-back` finding instead.
  if (hasGap || settings.compaction.planner !== 'auto' || !writerMakesNoPlans(situation)) return [];
  return [
    {
      rule: 'writer-makes-no-plans',
      service: 'compaction',
      severity: 'medium',
      summary: 'The writer should plan compactions, and does not.',
      evidence: `${formatCount(facts.backlog.deltaCommits, 'delta commit')} have gone by without a plan (limit ${settings.compaction.deltaCommits}), and the writer leaves no gap in which we could plan on table version ${facts.tableVersion}.`,
      remedy: "Paste the table's current writer settings into the writer, and restart it.",
    },
  ];
}

function contradictedEngine(situation: Situation): Finding[] {
  const { engine } = writerProfileOf(situation);
  if (engine === 'flink' || situation.facts.writerSigns.engine !== 'flink') return [];
  return [
    {
      rule: 'writer-engine',
      severity: 'information',
      summary: `The writer is declared as ${engine}, but Flink has written here.`,
      evidence:
        'Flink left its files under .hoodie/.aux, and too few writes of Spark have followed to show that it is gone.',
      remedy:
        'If a Flink job still writes here, or may resume from its state, set writer.engine to flink. Otherwise services may replace file groups that it remembers.',
    },
  ];
}
