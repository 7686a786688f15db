import type { ClusteringUnit } from '@laketender/engine/rewrite/cluster-group';
import { runClusteringUnits, type ClusteringResult } from '@laketender/engine/rewrite/clustering-units';
import type { CompactionUnit } from '@laketender/engine/rewrite/compact-slices';
import { runCompactionUnits, type CompactionResult } from '@laketender/engine/rewrite/compaction-units';
import type { RewriteSite } from '@laketender/engine/rewrite/site';
import { baseFileName, parseBaseFileName } from '@laketender/table-format/file-group/file-name';

interface Types {
  compaction: { unit: CompactionUnit; result: CompactionResult };
  clustering: { unit: ClusteringUnit; result: ClusteringResult };
}

export type RewriteService = keyof Types;
export type UnitOf<S extends RewriteService> = Types[S]['unit'];
export type ResultOf<S extends RewriteService> = Types[S]['result'];

interface UnitKind<S extends RewriteService> {
  /** Calls `onVerified` with a description of each step that it has verified. */
  run(site: RewriteSite, units: UnitOf<S>[], onVerified: (step: string) => void): Promise<ResultOf<S>>;
  stepsOf(unit: UnitOf<S>): number;
  /**
   * The unit with other names for its files. Each rerun has names of its own, so that an earlier run which was
   * only frozen cannot replace a file that will be committed.
   */
  renamed(unit: UnitOf<S>, rerun: number): UnitOf<S>;
}

export const UNIT_KINDS: { [S in RewriteService]: UnitKind<S> } = {
  compaction: {
    run: (site, units, onVerified) =>
      runCompactionUnits(site, units, ({ stat, receipt }) =>
        onVerified(`${stat.path}, ${receipt.rows} rows`),
      ),
    stepsOf: ({ slices }) => slices.length,
    renamed: (unit, rerun) => ({
      ...unit,
      fileNames: unit.fileNames.map((name) => ofTaskAttempt(name, rerun)),
    }),
  },
  clustering: {
    run: (site, units, onVerified) =>
      runClusteringUnits(site, units, ({ partition, rows }) =>
        onVerified(`${partition || '.'}, ${rows} rows`),
      ),
    stepsOf: () => 1,
    renamed: (unit, rerun) => ({ ...unit, idSeed: `${unit.idSeed} ${rerun}` }),
  },
};

/** As in Hudi, the last part of a write token tells the attempts at one task apart. */
function ofTaskAttempt(name: string, attempt: number): string {
  const { fileId, writeToken, instant } = parseBaseFileName(name)!;
  return baseFileName(fileId, writeToken.replace(/\d+$/, String(attempt)), instant);
}
