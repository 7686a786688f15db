import { LaketenderError, RefusedError, TableBusyError } from '@laketender/common/errors';
import { compareLogFiles, parseLogFileName } from '@laketender/table-format/file-group/file-name';
import { METADATA_FOLDER } from '@laketender/table-format/metadata-table/metadata-table';
import { BACKUP_PROPERTIES, PROPERTIES } from '@laketender/table-format/properties/table-config';
import { encodeCompactionPlan } from '@laketender/table-format/timeline/compaction-plan';
import type { LockedStorage } from '@laketender/table-format/transaction/locked-storage';
import type { DiagnosticContext } from '../doctor/diagnostic-context.ts';
import { holdPathOf } from '../doctor/rules/rows-changed.ts';
import { omittedLogsOf } from '../doctor/rules/unsafe-plan.ts';
import type { Fix } from '../doctor/violation.ts';

// The repairs that change a few files directly, under the lock. The other repairs run a service.

export type FileFix = Extract<
  Fix,
  { kind: 'set-aside' | 'restore-properties' | 'replan' | 'hold-cleaning' | 'drop-metadata' }
>;

const METADATA_KEYS = /^hoodie\.table\.metadata\.partitions(\.inflight)?[ \t]*[=:].*$/gm;

export function isFileFix(fix: Fix): fix is FileFix {
  return ['set-aside', 'restore-properties', 'replan', 'hold-cleaning', 'drop-metadata'].includes(fix.kind);
}

export function describeFileFix(fix: FileFix): string {
  switch (fix.kind) {
    case 'set-aside':
      return `Set aside ${fix.path}`;
    case 'restore-properties':
      return `Restore ${PROPERTIES} from the ${fix.from}`;
    case 'replan':
      return `Write the compaction plan ${fix.time} again, with all logs of its slices`;
    case 'hold-cleaning':
      return `Hold cleaning and archival until ${holdPathOf(fix.time)} is deleted`;
    case 'drop-metadata':
      return "Set the metadata table aside, with all its indexes, for Hudi's next write to build anew";
  }
}

/** Refuses a repair that is not safe on the table as it is. It writes nothing. */
export async function checkFileFix(fix: FileFix, context: DiagnosticContext): Promise<void> {
  if (fix.kind !== 'replan' && fix.kind !== 'drop-metadata') return;
  const refuse = (why: string): never => {
    throw new RefusedError(`${context.storage.location}: ${why}`);
  };
  const inFlight = await context.instantInFlight();
  if (inFlight)
    throw new TableBusyError(
      `${context.storage.location}: the ${inFlight.action} ${inFlight.time} is in flight. Pause the writers first.`,
    );
  if (fix.kind === 'replan') return;
  const pending = (await context.table()).timeline.instants.find(({ state }) => state !== 'completed');
  if (pending)
    refuse(
      `the ${pending.action} ${pending.time} is pending, and Hudi builds no metadata table past it. Finish it or roll it back first.`,
    );
  const { timeline } = await context.table();
  const stray = (await context.dataFiles()).files.find(
    ({ owner, instant }) => owner !== 'commit' && timeline.isCommitted(instant),
  );
  if (stray)
    refuse(
      `a new metadata table would list ${stray.path}, which no commit wrote. Repair damaged-file first.`,
    );
}

export async function applyFileFix(
  fix: FileFix,
  context: DiagnosticContext,
  hold: LockedStorage,
): Promise<void> {
  const { storage } = hold;
  await hold.verify();
  switch (fix.kind) {
    case 'set-aside':
      return storage.delete(fix.path);
    case 'restore-properties': {
      const saved = Buffer.from(context.input.savedProperties ?? '', 'latin1');
      return replaceProperties(fix.from === 'backup' ? await storage.read(BACKUP_PROPERTIES) : saved, hold);
    }
    case 'replan':
      return replan(fix.time, context, hold);
    case 'hold-cleaning':
      return storage.write(holdPathOf(fix.time), Buffer.alloc(0));
    case 'drop-metadata': {
      // The properties are changed first: Hudi treats a metadata folder that they do not name as a leftover,
      // and deletes it.
      const text = (await storage.read(PROPERTIES))
        .toString('latin1')
        .replace(METADATA_KEYS, 'hoodie.table.metadata.partitions$1=');
      await replaceProperties(Buffer.from(text, 'latin1'), hold);
      return storage.deleteFolder(METADATA_FOLDER);
    }
  }
}

/**
 * Replaces the table's properties. The write is atomic, so it needs no backup. An existing backup is deleted
 * last, once the new file has been read back.
 */
async function replaceProperties(bytes: Buffer, { storage }: LockedStorage): Promise<void> {
  await storage.write(PROPERTIES, bytes);
  if (!(await storage.read(PROPERTIES)).equals(bytes))
    throw new LaketenderError(
      `${storage.describe(PROPERTIES)} has changed since we wrote it, so its backup stays.`,
    );
  await storage.delete(BACKUP_PROPERTIES);
}

/** Adds the omitted logs to a compaction plan. The plan keeps its time, since logs can be named after it. */
async function replan(time: string, context: DiagnosticContext, { storage }: LockedStorage): Promise<void> {
  const inventory = await context.inventory();
  const { timeline } = inventory.table;
  const instant = timeline.writeAt(time);
  if (instant?.state !== 'requested') return;
  const plan = await timeline.compactionPlan(instant);
  const omitted = await omittedLogsOf(inventory, time, plan.operations);
  const operations = plan.operations.map((operation) => {
    const logs = [...operation.logFiles, ...(omitted.get(operation) ?? [])].flatMap(
      (name) => parseLogFileName(name) ?? [],
    );
    return { ...operation, logFiles: logs.sort(compareLogFiles).map(({ name }) => name) };
  });
  await storage.write(timeline.pathOf(instant), encodeCompactionPlan({ ...plan, operations }));
}
