import type { NewJobBody, Service } from './job-requests.ts';

const DESTRUCTIVE: Partial<Record<Service, string>> = {
  restore: 'A restore deletes committed writes',
  expiry: 'Expiry drops whole partitions',
  'savepoint-deletion': 'Deleting a savepoint gives its files up to the cleaner',
  repair: 'A repair removes files and breaks locks',
};

/** Why only an admin may ask for this job, or cancel it. Undefined if an operator may. */
export function whyAdminOnly(request: NewJobBody): string | undefined {
  if (request.dryRun) return undefined;
  // Forcing the metadata table's maintenance only makes it run early, so that needs no admin.
  const isForced = request.service !== 'metadata' && 'force' in request && request.force === true;
  return (
    DESTRUCTIVE[request.service] ?? (isForced ? 'Forcing a service overrides its safety checks' : undefined)
  );
}
