import { encodeCleanPlan, type CleanPlan } from '../instants/clean-plan.ts';
import type { ServiceKind } from './service-kind.ts';

export const CLEAN: ServiceKind<CleanPlan> = {
  name: 'clean',
  actionIn: () => 'clean',
  encodePlan: (plan, { storage }) => encodeCleanPlan(plan, storage.location),
  inflightContent: (plan) => plan,
};
