import { DamagedFileError, errorCodeOf, LaketenderError, RefusedError } from '@laketender/common/errors';
import { joinPath } from '@laketender/storage/storage';
import { readCommittedBlocks } from '@laketender/table-format/file-group/committed-blocks';
import { parseBaseFileName, parseLogFileName } from '@laketender/table-format/file-group/file-name';
import { fileGroupKey } from '@laketender/table-format/file-group/file-slice';
import { pathsInPendingCleans } from '@laketender/table-format/file-system-view/cleaned-slices';
import { replacements } from '@laketender/table-format/file-system-view/inventory';
import { METADATA_FOLDER } from '@laketender/table-format/metadata-table/metadata-table';
import { readFileListing } from '@laketender/table-format/metadata-table/read-indexes';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { DataFile } from '../data-files.ts';
import type { DiagnosticContext } from '../diagnostic-context.ts';
import type { Check, Violation } from '../violation.ts';
import { ROLLED_OVER } from './damaged-file.ts';

type Listing = Map<string, Map<string, number>>;

const SERVICES = ['compaction', 'clustering', 'cleaning', 'archival', 'expiry'] as const;
const REBUILD =
  "With the writers paused and nothing pending, drop the metadata table. Hudi's next write builds it anew, with the indexes that the writer enables.";

export const metadataDrift: Check = {
  rule: 'metadata-drift',
  isQuick: false,
  async run(context) {
    const table = await context.table();
    const isRestoring = table.timeline.instants.some(
      ({ action, state }) => action === 'restore' && state !== 'completed',
    );
    if (!table.config.metadataPartitions.includes('files') || isRestoring) return [];
    const listing = await listingOf(context);
    if (listing instanceof LaketenderError)
      return [
        drift(
          METADATA_FOLDER,
          'The metadata table cannot be read.',
          listing.message,
          'One of its files was deleted or damaged.',
        ),
      ];

    const { files } = await context.dataFiles();
    const toDelete = await pathsInPendingCleans(table);
    const stored = new Map(files.map((file) => [file.path, file]));
    const { partitions } = context.input;
    const wanted = new Map([...listing].filter(([partition]) => partitions?.includes(partition) ?? true));
    const violations = await ofListed(table, wanted, stored, toDelete);
    for (const file of files) {
      if (
        listing.get(file.partition)?.has(file.name) ||
        toDelete.has(file.path) ||
        !(await holdsCommittedRows(table, file))
      )
        continue;
      violations.push({
        ...drift(
          file.path,
          'The metadata table lacks committed files, so readers that list through it miss their rows.',
          `${file.path} is on storage, and not in the metadata table.`,
          'A writer committed with the metadata table switched off or without the lock, or a commit of the metadata table was lost.',
        ),
        // While the file's commit is active we still read the file, so compaction is allowed: the repair
        // needs any pending compaction to finish.
        holds: table.timeline.isArchived(file.instant)
          ? SERVICES
          : SERVICES.filter((each) => each !== 'compaction'),
      });
    }
    // A new metadata table would not list the lost file, and the loss would go unseen.
    const hasLoss = violations.some(({ fix }) => !fix);
    return hasLoss ? violations.map((violation) => ({ ...violation, fix: undefined })) : violations;
  },
};

async function listingOf(context: DiagnosticContext): Promise<Listing | LaketenderError> {
  try {
    const metadata = await context.metadata();
    return metadata ? await readFileListing(metadata) : new Map();
  } catch (error) {
    const isMissing = error instanceof RefusedError && error.cause !== undefined;
    if (error instanceof DamagedFileError || isMissing) return error;
    if (error instanceof LaketenderError && errorCodeOf(error) === 'ENOENT') return error;
    throw error;
  }
}

async function ofListed(
  table: HudiTable,
  listing: Listing,
  stored: Map<string, DataFile>,
  toDelete: Set<string>,
): Promise<Violation[]> {
  const { timeline } = table;
  const replaced = await replacements(timeline);
  const violations: Violation[] = [];
  for (const [partition, sizes] of listing) {
    const newestBase = new Map<string, string>();
    for (const base of [...sizes.keys()].flatMap((name) => parseBaseFileName(name) ?? []))
      if (base.instant > (newestBase.get(base.fileId) ?? '')) newestBase.set(base.fileId, base.instant);
    for (const [name, size] of sizes) {
      const path = joinPath(partition, name);
      const log = parseLogFileName(name);
      const named = log ?? parseBaseFileName(name);
      const isSettled =
        named &&
        (timeline.isCommitted(named.instant) || timeline.writeAt(named.instant)?.action === 'compaction');
      if (!isSettled || log?.isCdc || toDelete.has(path)) continue;
      const file = stored.get(path);
      // A failed write can append to a committed log.
      if (file && (log ? file.size >= size : file.size === size)) continue;
      const time = (log && timeline.writeAt(log.instant)?.completionTime) ?? named.instant;
      const isLive =
        !replaced.has(fileGroupKey(partition, named.fileId)) && time >= (newestBase.get(named.fileId) ?? '');
      const violation = file ? ofSize(file, size) : isLive ? lost(path) : phantom(path);
      // Hudi itself lists a file that Flink rolled over with a wrong size.
      const isWhole = file !== undefined && ROLLED_OVER.test(name);
      // While the file's commit is active, a rewrite finds the fault by itself.
      const holds = timeline.isArchived(named.instant) ? SERVICES : (['cleaning', 'archival'] as const);
      violations.push({
        ...violation,
        about: [path, ...(isLive ? [fileGroupKey(partition, named.fileId)] : [])].map((each) =>
          table.storage.describe(each),
        ),
        holds: isLive && !isWhole ? holds : [],
      });
    }
  }
  return violations;
}

function ofSize({ path, size }: DataFile, listed: number): Violation {
  return drift(
    path,
    'The metadata table has the wrong size for some files, so readers fail on them or stop short.',
    `${path} has ${size} bytes, and ${listed} in the metadata table.`,
    'The file was overwritten or cut after its commit. If damaged-file reports it too, fix that first.',
  );
}

function phantom(path: string): Violation {
  return drift(
    path,
    'The metadata table lists old files that are gone.',
    `${path} is in the metadata table, and not on storage.`,
    'They were deleted by hand, by a rule of the bucket, or by a cleaner with the metadata table switched off.',
  );
}

function lost(path: string): Violation {
  return {
    ...phantom(path),
    summary: 'Files with current rows are lost.',
    remedy:
      'Put them back from a copy, or restore to a savepoint. Do not rebuild the metadata table: that would only hide the loss.',
    fix: undefined,
  };
}

function drift(subject: string, summary: string, evidence: string, cause: string): Violation {
  return {
    subject,
    severity: 'critical',
    summary,
    evidence,
    cause,
    remedy: REBUILD,
    fix: { kind: 'drop-metadata' },
  };
}

async function holdsCommittedRows({ storage, timeline }: HudiTable, file: DataFile): Promise<boolean> {
  if (file.kind === 'base') return file.owner === 'commit';
  const log = parseLogFileName(file.name);
  if (!log || log.isCdc || !['commit', 'pending'].includes(file.owner)) return false;
  const slice = { partition: file.partition, logFiles: [{ ...log, size: file.size }] };
  const { blocks } = await readCommittedBlocks(storage, slice, (time) => timeline.isCommitted(time));
  return blocks.length > 0;
}
