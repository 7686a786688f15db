import type { TableVersion } from '@laketender/contracts/table-features';
import { logBytesOf, type FileSlice } from '../file-group/file-slice.ts';
import type { TableType } from '../properties/table-config.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { InstantState } from '../timeline/instant.ts';
import { latestSlices } from './file-groups.ts';

export interface TableInspection {
  name: string;
  type: TableType;
  tableVersion: TableVersion;
  timelineZone: 'LOCAL' | 'UTC';
  metadataPartitions: string[];
  timeline: { time: string; action: string; state: InstantState; completionTime?: string }[];
  fileSlices: {
    partition: string;
    fileId: string;
    baseInstant: string;
    baseFile: string | null;
    logFiles: string[];
    baseBytes: number;
    logBytes: number;
  }[];
}

/** The table's active timeline and latest file slices, as plain data. */
export async function inspectTable(table: HudiTable): Promise<TableInspection> {
  const { name, type, version, timelineZone, metadataPartitions } = table.config;
  return {
    name,
    type,
    tableVersion: version,
    timelineZone,
    metadataPartitions,
    timeline: table.timeline.instants.map(({ time, action, state, completionTime }) => ({
      time,
      action,
      state,
      ...(completionTime && { completionTime }),
    })),
    fileSlices: (await latestSlices(table)).map(inspectSlice),
  };
}

export function inspectSlice(slice: FileSlice): TableInspection['fileSlices'][number] {
  return {
    partition: slice.partition,
    fileId: slice.fileId,
    baseInstant: slice.baseInstant,
    baseFile: slice.baseFile?.name ?? null,
    logFiles: slice.logFiles.map((file) => file.name),
    baseBytes: slice.baseFile?.size ?? 0,
    logBytes: logBytesOf(slice),
  };
}
