import { encodeCleanPlan, type CleanPlan } from '../instants/clean-plan.ts';
import type { ServiceKind } from './service-kind.ts';

/** A clean only deletes, so it has no output to roll back. Its inflight file repeats its plan. */
export const CLEAN: ServiceKind<CleanPlan> = {
  name: 'clean',
  actionIn: () => 'clean',
  encodePlan: (plan, { storage }) => encodeCleanPlan(plan, storage.location),
  inflightContent: (plan) => plan,
};
