import { isServiceCommit } from '../timeline/commit-metadata.ts';
import { isSigned } from '../transaction/signature.ts';
import type { HudiTable } from './hudi-table.ts';
import type { TableVersion } from './table-config.ts';

/**
 * Which of Hudi's three merges the table's writers run: that of 0.14 and 0.15, that of 1.0, or that of 1.1 and later.
 * `1.x` is one of the last two, and `unclear` any.
 */
export type MergeRelease = '0.x' | '1.0' | '1.1' | '1.x' | 'unclear';

const RECENT_WRITES = 10;

/** Hudi 1.x can write older table versions, and then still merges by its own rules. */
export async function mergeReleaseOf(table: HudiTable): Promise<MergeRelease> {
  const { version } = table.config;
  const declared = releaseNamed(table.writer?.release);
  const assumed = assumedReleaseOf(version, table.writer?.release);
  if (assumed !== '0.x') return assumed;

  const shown = await releasesOfRecentWrites(table);
  if (declared !== undefined) return shown.length === 0 || shown.includes('0.x') ? declared : 'unclear';
  // One change of release is an upgrade or its undoing. More are two writers that take turns.
  const changes = shown.filter((release, position) => position > 0 && release !== shown[position - 1]);
  return changes.length > 1 ? 'unclear' : (shown[0] ?? '0.x');
}

/** What the table version and the declared release say, before any commit has shown more. */
export function assumedReleaseOf(version: TableVersion, release: string | undefined): MergeRelease {
  const declared = releaseNamed(release);
  if (version === 9) return '1.1';
  if (version === 8) return declared === '1.1' ? declared : '1.0';
  return declared ?? '0.x';
}

function releaseNamed(release: string | undefined): '0.x' | '1.0' | '1.1' | undefined {
  if (release === undefined) return undefined;
  return release.startsWith('0.') ? '0.x' : /^1\.0(\.|$)/.test(release) ? '1.0' : '1.1';
}

/** Newest first. From Hudi 1.0 on, the JSON of each write stat has the field `prevBaseFile`, if only as null. */
async function releasesOfRecentWrites({ timeline }: HudiTable): Promise<('0.x' | '1.x')[]> {
  const releases: ('0.x' | '1.x')[] = [];
  for (const instant of timeline.completedWrites.toReversed()) {
    const commit = await timeline.commitMetadata(instant);
    const [stat] = Object.values(commit.partitionToWriteStats).flat();
    if (!stat || isServiceCommit(commit) || isSigned(commit.extraMetadata)) continue;
    if (releases.push('prevBaseFile' in stat ? '1.x' : '0.x') === RECENT_WRITES) break;
  }
  return releases;
}
