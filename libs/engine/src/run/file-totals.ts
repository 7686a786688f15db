import { logBytesOf, type FileSlice } from '@laketender/table-format/file-group/file-slice';

/** How many files there are, and their size together. */
export interface FileTotals {
  files: number;
  bytes: number;
}

export function totalsOfSlice(slice: FileSlice): FileTotals {
  return {
    files: slice.logFiles.length + (slice.baseFile ? 1 : 0),
    bytes: logBytesOf(slice) + (slice.baseFile?.size ?? 0),
  };
}

export function totalOf(parts: FileTotals[]): FileTotals {
  return parts.reduce((sum, each) => ({ files: sum.files + each.files, bytes: sum.bytes + each.bytes }), {
    files: 0,
    bytes: 0,
  });
}

export function totalsOfFiles(files: { size: number }[]): FileTotals {
  return totalOf(files.map(({ size }) => ({ files: 1, bytes: size })));
}
