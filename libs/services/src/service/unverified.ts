import { HeldError } from '@laketender/common/errors';
import { OWN_FOLDER, type Storage } from '@laketender/storage/storage';

export const UNVERIFIED_FOLDER = `${OWN_FOLDER}/unverified`;

/**
 * Throws while a rewrite is unverified, since its inputs may be the only correct copy of the rows. That
 * covers a rewrite by the Spark engine until it is verified, and one in which the doctor found changed rows.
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
