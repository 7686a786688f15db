import type { NewJobBody } from './job-requests.ts';
import { declarationOf } from './services/declarations.ts';

/** Why only an admin may ask for this job, or cancel it. Undefined if an operator may. */
export function whyAdminOnly(request: NewJobBody): string | undefined {
  if (request.dryRun) return undefined;
  const { adminOnly, settings } = declarationOf(request.service);
  const switchedOn = Object.entries(request).filter(([, value]) => value === true);
  return adminOnly ?? switchedOn.flatMap(([name]) => settings[name]?.adminOnly ?? [])[0];
}
