import { joinPath, OWN_FOLDER, type Storage, type WritableStorage } from '@laketender/storage/storage';
import type { HudiTable } from '../table/hudi-table.ts';

// Marks and recognises the instants that Laketender ran, whoever planned them.

const EXECUTOR_KEY = 'laketender.executor';
const NOTES = joinPath(OWN_FOLDER, 'ran');

/** Adds Laketender's signature to the extra metadata of an instant that we complete ourselves. */
export function signed(extraMetadata: Record<string, string>): Record<string, string> {
  return { ...extraMetadata, [EXECUTOR_KEY]: 'native' };
}

export function isSigned(extraMetadata: Record<string, string>): boolean {
  return EXECUTOR_KEY in extraMetadata;
}

/**
 * Writes a note that Laketender ran an instant which Hudi's own code completes, and which therefore has no
 * signature. A note is kept while its instant is on the active timeline.
 */
export async function noteAsOurs(
  { storage, table }: { storage: WritableStorage; table: HudiTable },
  time: string,
): Promise<void> {
  const active = new Set(table.timeline.instants.map((instant) => instant.time));
  for (const noted of await timesNotedAsOurs(storage)) {
    if (!active.has(noted)) await storage.delete(joinPath(NOTES, noted));
  }
  await storage.write(joinPath(NOTES, time), Buffer.alloc(0));
}

export async function timesNotedAsOurs(storage: Storage): Promise<Set<string>> {
  return new Set((await storage.listNames(NOTES)).filter((name) => /^\d+$/.test(name)));
}
