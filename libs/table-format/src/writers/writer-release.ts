import { DamagedFileError, RefusedError } from '@laketender/common/errors';
import {
  featuresOf,
  releaseLineOf,
  type ReleaseLine,
  type TableVersion,
} from '@laketender/contracts/table-features';
import { isSigned } from '../instants/signature.ts';
import { openMetadataTable } from '../metadata-table/metadata-table.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { isServiceCommit } from '../timeline/commit-metadata.ts';

/**
 * Which of Hudi's three merge implementations the table's writers run: that of 0.14 and 0.15, that of 1.0, or
 * that of 1.1 and later. `1.x` means one of the last two, and `unclear` means any of the three.
 */
export type MergeRelease = ReleaseLine | '1.x' | 'unclear';

interface Write {
  time: string;
  release: '0.x' | '1.x';
}

const RECENT_WRITES = 10;

/**
 * Infers the writers' merge release. The table version is not enough, since Hudi 1.x can write older table
 * versions, and then still merges by its own rules.
 */
export async function mergeReleaseOf(table: HudiTable): Promise<MergeRelease> {
  const { features, properties } = table.config;
  const declared = releaseNamed(table.writer?.release);
  if (features.release === '1.1' || declared === '1.1') return '1.1';

  const mayBe0x = features.release === '0.x' && declared !== '1.0';
  const writes = await recentWrites(table, mayBe0x ? RECENT_WRITES : 1);
  const [newest] = writes;
  if (mayBe0x) {
    if (declared === '0.x')
      return !newest || writes.some(({ release }) => release === '0.x') ? declared : 'unclear';
    // One change of release is an upgrade or a downgrade. More changes mean two writers that take turns.
    const changes = writes.filter(
      ({ release }, position) => position > 0 && release !== writes[position - 1]!.release,
    );
    if (changes.length > 1) return 'unclear';
    if (newest?.release !== '1.x') return '0.x';
  }

  const isLater = newest && (await isByHudi11(table, newest.time));
  if (declared === '1.0') return isLater ? 'unclear' : declared;
  // Hudi 1.0 does not know this property, so a later release has made the table.
  if (isLater ?? properties.has('hoodie.table.format')) return '1.1';
  return features.release === '0.x' ? '1.x' : '1.0';
}

/** What the table version and the declared release say, before any commit has shown more. */
export function assumedReleaseOf(version: TableVersion, release: string | undefined): MergeRelease {
  const declared = releaseNamed(release);
  const oldest = featuresOf(version).release;
  // A release that is too old to write the table's version cannot be the writers' release.
  return declared === '1.1' || oldest === '0.x' ? (declared ?? oldest) : oldest;
}

function releaseNamed(release: string | undefined): ReleaseLine | undefined {
  return release === undefined ? undefined : releaseLineOf(release);
}

/**
 * Returns the writers' latest commits, newest first, without ours and those of table services. From Hudi 1.0
 * on, each write stat has the field `prevBaseFile`, if only as null.
 */
async function recentWrites({ timeline }: HudiTable, limit: number): Promise<Write[]> {
  const writes: Write[] = [];
  for (const instant of timeline.completedWrites.toReversed()) {
    const commit = await timeline.commitMetadata(instant);
    const [stat] = Object.values(commit.partitionToWriteStats).flat();
    if (!stat || isServiceCommit(commit) || isSigned(commit.extraMetadata)) continue;
    if (writes.push({ time: instant.time, release: 'prevBaseFile' in stat ? '1.x' : '0.x' }) === limit) break;
  }
  return writes;
}

/**
 * Whether Hudi 1.1 or later made a write. The write's commit in the metadata table records the schema of
 * metadata records, which gained the type `ArrayWrapper` in Hudi 1.1. Returns undefined if the metadata table
 * lacks the write or is unreadable, since reads do not otherwise need that table.
 */
async function isByHudi11(table: HudiTable, time: string): Promise<boolean | undefined> {
  try {
    const timeline = (await openMetadataTable(table))?.timeline;
    const write = timeline?.completedWrites.find((instant) => instant.time === time);
    return write && (await timeline?.commitMetadata(write))?.extraMetadata.schema?.includes('ArrayWrapper');
  } catch (error) {
    if (error instanceof RefusedError || error instanceof DamagedFileError) return undefined;
    throw error;
  }
}
