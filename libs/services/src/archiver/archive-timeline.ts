import { RefusedError } from '@laketender/common/errors';
import type { SettingsOf } from '@laketender/contracts/services/declarations';
import { SERVICE_DEFAULTS } from '@laketender/contracts/services/defaults';
import type { FileTotals } from '@laketender/engine/run/file-totals';
import { METADATA_FOLDER } from '@laketender/table-format/metadata-table/metadata-table';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import type { LockedTable } from '@laketender/table-format/transaction/locked-table';
import { withInstants, type LockedSteps, type Staged, type View } from '../service/locked-steps.ts';
import type { ServicePlan, ServiceReceipt } from '../service/outcome.ts';
import {
  chooseInstants,
  chooseMetadataInstants,
  halfArchivedInstants,
  type ArchivalChoice,
  type ArchivalRetention,
} from './choose-instants.ts';
import { moveToArchive, maintainArchive } from './move-to-archive.ts';

// The archiver moves a timeline's old instants to its archive. The services `archival` and `metadata` both use it.

interface Span {
  step: 'archival' | 'metadata-archival';
  instants: number;
  first: string;
  last: string;
}

export interface ArchivalSummary extends ServicePlan, Span {}

/** `before` counts the timeline files that were removed, and `after` the archive file that holds them. */
export interface ArchivalReceipt extends ServiceReceipt, Span {
  service: 'archival';
  engine: 'native';
  /** Null if an archival that crashed had already written all these instants to the archive. */
  archiveFile: string | null;
}

type ArchiverSteps = Pick<LockedSteps<ArchivalSummary, ArchivalReceipt>, 'execution' | 'now' | 'take'>;

/** Fills in the defaults, and refuses bounds that contradict each other. */
export function retentionOf({
  keepMin,
  keepMax,
  keepHours,
  keepFrom,
}: SettingsOf<'archival'>): ArchivalRetention {
  const least = keepMin ?? Math.min(SERVICE_DEFAULTS.keepMin, keepMax ?? Infinity);
  const most = keepMax ?? least + SERVICE_DEFAULTS.keepSlack;
  // With one write left, its rollback would empty the timeline, and nothing would count as committed.
  if (!Number.isInteger(least) || least < 2)
    throw new RefusedError(`Archival keeps at least 2 writes, and cannot keep ${least}.`);
  if (!(most >= least))
    throw new RefusedError(`The most writes to keep (${most}) is below the least (${least}).`);
  return { keepMin: least, keepMax: most, keepHours, keepFrom };
}

/** Archives the data table's timeline or the metadata table's, taking the lock once for each batch. */
export async function archiveTimeline(
  steps: ArchiverSteps,
  step: Span['step'],
  retention: ArchivalRetention,
): Promise<void> {
  const progress = { hasMore: true };
  for (let bounds = retention; progress.hasMore; bounds = { ...bounds, keepMax: bounds.keepMin }) {
    progress.hasMore = false;
    await steps.take('the archival', async (view): Promise<Staged<ArchivalSummary, ArchivalReceipt>> => {
      const target = step === 'archival' ? view.table : view.metadata;
      if (!target) return {};
      const choice =
        target === view.metadata
          ? chooseMetadataInstants(view.metadata, bounds)
          : await chooseInstants(target, view.metadata, bounds, steps.now);
      const isIdle = choice.instants.length === 0 && !choice.heldBy;
      const instants = isIdle ? await halfArchivedInstants(target) : choice.instants;
      const reason = step === 'archival' ? reasonOf(target, { ...choice, instants }, bounds) : undefined;
      if (instants.length === 0) return { reason };
      const plan = {
        instant: null,
        ...spanOf(step, instants),
        ...(await totalsOfInstants(target, instants)),
      };
      const run = async (hold: LockedTable): Promise<Omit<ArchivalReceipt, 'wallMs' | 'cpuMs'>> => {
        const receipt = await archiveBatch(steps, hold, step, target, instants);
        progress.hasMore = receipt.instants < instants.length;
        return receipt;
      };
      return { reason, work: { plan, foreseen: without(view, target, instants), run } };
    });
  }
}

async function archiveBatch(
  { execution }: ArchiverSteps,
  hold: LockedTable,
  step: Span['step'],
  table: HudiTable,
  candidates: Instant[],
): Promise<Omit<ArchivalReceipt, 'wallMs' | 'cpuMs'>> {
  const storage = step === 'archival' ? hold.storage : hold.storage.within(METADATA_FOLDER);
  const { clock, timing } = execution.session;
  const held = { table, storage, clock, timing, verify: () => hold.verify() };
  const { instants, files, bytes, archiveFile } = await moveToArchive(held, candidates);
  const written = archiveFile === null ? null : await storage.stat(archiveFile);
  await maintainArchive(held);
  return {
    service: 'archival',
    engine: 'native',
    instant: null,
    plannedBy: 'laketender',
    rolledBackAttempt: false,
    verified: true,
    archiveFile,
    ...spanOf(step, instants),
    before: { files, bytes },
    after: { files: written ? 1 : 0, bytes: written?.size ?? 0 },
  };
}

export function reasonOf(
  { timeline }: HudiTable,
  { instants, heldBy }: ArchivalChoice,
  { keepMax }: ArchivalRetention,
): string | undefined {
  if (heldBy) return `Archival is held back, since ${heldBy.why}.`;
  if (instants.length > 0) return undefined;
  return `Archival begins above ${keepMax} writes, and the timeline has ${timeline.completedWrites.length}.`;
}

function spanOf(step: Span['step'], instants: Instant[]): Span {
  return {
    step,
    instants: instants.length,
    first: instants[0]?.time ?? '',
    last: instants.at(-1)?.time ?? '',
  };
}

export async function totalsOfInstants(
  { storage, timeline }: HudiTable,
  instants: Instant[],
): Promise<FileTotals> {
  const names = new Set(instants.flatMap(({ files }) => Object.values(files)));
  const files = (await storage.list(timeline.layout.folder)).filter(({ name }) => names.has(name));
  return { files: files.length, bytes: files.reduce((sum, { size }) => sum + size, 0) };
}

function without({ table, metadata }: View, target: HudiTable, instants: Instant[]): View {
  const gone = new Set(instants);
  const left = target.timeline.instants.filter((instant) => !gone.has(instant));
  if (target !== table) return { table, metadata: metadata && withInstants(metadata, left) };
  const data = withInstants(table, left);
  return { table: data, metadata: metadata && { ...metadata, data } };
}
