import { HeldError, OWN_FOLDER, type Storage } from '@laketender/table-format';

export const UNVERIFIED_FOLDER = `${OWN_FOLDER}/unverified`;

/**
 * While a rewrite is in doubt, its inputs may be the only right copy of the rows. One by the Spark engine is so
 * until it is verified, and so is one in which the doctor found rows changed.
 */
export async function refuseUnverified(
  storage: Storage,
  service: 'cleaned' | 'archived' = 'cleaned',
): Promise<void> {
  const marks = (await storage.listNames(UNVERIFIED_FOLDER)).filter((name) => !name.startsWith('.'));
  if (marks.length === 0) return;
  throw new HeldError(
    `${storage.location} is not ${service} while a rewrite is unverified. ` +
      `${storage.describe(UNVERIFIED_FOLDER)} holds ${marks.sort().join(', ')}.`,
  );
}
