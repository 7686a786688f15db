import { OWN_FOLDER, RefusedError, type Storage } from '@laketender/table-format';

export const UNVERIFIED_FOLDER = `${OWN_FOLDER}/unverified`;

/** Until a rewrite by the Spark engine is verified, its inputs may be the only right copy of the rows. */
export async function refuseUnverified(storage: Storage): Promise<void> {
  const marks = (await storage.listNames(UNVERIFIED_FOLDER)).filter((name) => !name.startsWith('.'));
  if (marks.length === 0) return;
  throw new RefusedError(
    `${storage.location} is not cleaned while a rewrite by the Spark engine is unverified. ` +
      `${storage.describe(UNVERIFIED_FOLDER)} holds ${marks.sort().join(', ')}.`,
  );
}
