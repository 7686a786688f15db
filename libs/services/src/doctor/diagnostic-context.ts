import type { WriterDeclaration, WriterProfile } from '@laketender/contracts/writer-profile';
import { readOwnedFile } from '@laketender/locks/owned-file';
import { hasExited } from '@laketender/locks/owner';
import { DEFAULT_TIMING } from '@laketender/locks/timing';
import type { Storage } from '@laketender/storage/storage';
import { markerFolderOf } from '@laketender/table-format/file-group/markers';
import type { Inventory } from '@laketender/table-format/file-system-view/inventory';
import {
  openMetadataTable,
  type MetadataTable,
} from '@laketender/table-format/metadata-table/metadata-table';
import { estimateClock, type TimelineClock } from '@laketender/table-format/table/clock';
import { loadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import { heartbeatPathOf, STAND_IN_HEARTBEAT } from '@laketender/table-format/timeline/heartbeat';
import type { Instant, InstantState } from '@laketender/table-format/timeline/instant';
import { isFenceName } from '@laketender/table-format/transaction/fence';
import { writerProfileOf } from '@laketender/table-format/writers/writer-signs';
import { inventoryOf, listDataFiles, type DataFileListing } from './data-files.ts';
import { HOUR } from './durations.ts';
import { once, type Reading } from './reading.ts';

/**
 * What the operator has declared about a table, and what earlier checks have established. All are optional.
 */
export interface DiagnosticInput {
  /** The declared lock. It need not be a provider that we support. */
  lock?: { provider: string; path?: string | undefined } | null | undefined;
  /** When the operator last changed the table's settings. What other processes did before then is ignored. */
  declaredAt?: number | undefined;
  timezone?: string | undefined;
  writer?: WriterDeclaration | undefined;
  /** The cleaner's policy. By default, that of the last clean. */
  keepCommits?: number | undefined;
  keepHours?: number | undefined;
  /** The number of completed writes above which archival is due. */
  keepMax?: number | undefined;
  targetFileBytes?: number | undefined;
  /** How long a committed log may wait for its compaction. */
  freshnessHours?: number | undefined;
  longestQueryHours?: number | undefined;
  checkpoints?: { name: string; instant: string }[] | undefined;
  /** The last valid `hoodie.properties` that was seen, in Latin-1. */
  savedProperties?: string | undefined;
  /** How long a writer's update of `hoodie.properties` may take. */
  propertiesGraceMs?: number | undefined;
  /** Completed instants before this time were found readable. */
  readableBefore?: string | undefined;
  /** Whether an observation has already read each completed write, so that only empty ones need checking. */
  writesWereRead?: boolean | undefined;
  /** Data files older than this were found intact. */
  wholeBeforeMs?: number | undefined;
  /** Whether some columns are masked for some readers. If so, findings quote no values. */
  hasMasks?: boolean | undefined;
  /** Only these partitions are listed. */
  partitions?: string[] | undefined;
}

export const DOCTOR_DEFAULTS = {
  keepCommits: 10,
  keepMax: 30,
  targetFileBytes: 120 * 2 ** 20,
  freshnessHours: 6,
};

export type HeartbeatState = { is: 'absent' } | { is: 'alive' | 'expired'; silentMs: number };

/** One reading of a table that may be damaged. Each part is read once, when a rule first asks for it. */
export class DiagnosticContext {
  readonly now: number;
  readonly table = once(
    async (): Promise<HudiTable> =>
      this.reading?.table ?? loadTable(this.storage, { ...this.input, forHudi: true }),
  );
  readonly clock = once(async (): Promise<TimelineClock> => estimateClock(await this.table()));
  readonly writer = once(async (): Promise<WriterProfile> => writerProfileOf(await this.table(), this.input));
  readonly metadata = once(async (): Promise<MetadataTable | null> =>
    this.reading ? this.reading.metadata() : openMetadataTable(await this.table()),
  );
  readonly dataFiles = once(async (): Promise<DataFileListing> =>
    listDataFiles(await this.table(), this.input.partitions),
  );
  readonly inventory = once(async (): Promise<Inventory> =>
    inventoryOf(await this.table(), await this.dataFiles()),
  );

  constructor(
    readonly storage: Storage,
    readonly input: DiagnosticInput,
    private readonly reading?: Reading,
  ) {
    this.now = storage.now();
  }

  get freshnessMs(): number {
    return (this.input.freshnessHours ?? DOCTOR_DEFAULTS.freshnessHours) * HOUR;
  }

  /** The oldest instant that a consumer has read up to. */
  get slowestCheckpoint(): string | undefined {
    return this.input.checkpoints?.map(({ instant }) => instant).sort()[0];
  }

  /** How long ago a file changed. A missing file counts as just changed. */
  async ageOf(path: string): Promise<number> {
    return this.now - ((await this.storage.stat(path))?.modifiedMs ?? this.now);
  }

  /** How long ago the instant's file for `state` changed. By default that is the file of its latest state. */
  async ageOfInstant(instant: Instant, state: InstantState = instant.state): Promise<number> {
    return this.ageOf(
      (await this.table()).timeline.pathOf(instant, instant.files[state] ? state : instant.state),
    );
  }

  async heartbeatOf(time: string): Promise<HeartbeatState> {
    const heartbeat = await readOwnedFile(this.storage, heartbeatPathOf(time));
    if (!heartbeat || heartbeat.bytes.equals(STAND_IN_HEARTBEAT)) return { is: 'absent' };
    const { owner, modifiedMs } = heartbeat;
    const silentMs = this.now - modifiedMs;
    const isAlive = owner
      ? silentMs < DEFAULT_TIMING.ownExpiryMs && !hasExited(owner)
      : silentMs < DEFAULT_TIMING.hudiExpiryMs;
    return { is: isAlive ? 'alive' : 'expired', silentMs };
  }

  /**
   * Returns a pending instant that another process is working on, judged by its heartbeat or, if it has none,
   * by its age.
   */
  async instantInFlight(): Promise<Instant | undefined> {
    for (const instant of (await this.table()).timeline.pendingWrites) {
      const { action, state, time } = instant;
      if (state === 'requested' && !['commit', 'deltacommit'].includes(action)) continue;
      if ((await this.storage.listNames(markerFolderOf(time))).some(isFenceName)) continue;
      const { is } = await this.heartbeatOf(time);
      const isYoung = async (): Promise<boolean> =>
        (await this.ageOfInstant(instant)) < DEFAULT_TIMING.hudiExpiryMs;
      if (is === 'alive' || (is === 'absent' && (await isYoung()))) return instant;
    }
    return undefined;
  }
}
