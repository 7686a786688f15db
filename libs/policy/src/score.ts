import type { Finding } from '@laketender/contracts/decisions';

const COSTS = { critical: 50, high: 20, medium: 5, information: 0 };

/** Returns a table's health score, from 100 down to 0. Each rule counts once, with its worst finding. */
export function scoreOf(findings: Pick<Finding, 'rule' | 'severity'>[]): number {
  const costs = new Map<string, number>();
  for (const { rule, severity } of findings) costs.set(rule, Math.max(COSTS[severity], costs.get(rule) ?? 0));
  return Math.max(
    0,
    [...costs.values()].reduce((score, cost) => score - cost, 100),
  );
}
