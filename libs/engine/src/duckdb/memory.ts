import { availableParallelism } from 'node:os';
import { RefusedError } from '@laketender/table-format';

const MIB = 1024 * 1024;
export const DEFAULT_MEMORY_BYTES = 1024 * MIB;
/** Node, DuckDB's code, and buffers that wait for the garbage collector. */
const PROCESS_BYTES = 200 * MIB;
/** What a workbench takes beyond the memory that DuckDB accounts for. */
const BENCH_OVERHEAD = 100 * MIB;
const MIN_DUCKDB_BYTES = 180 * MIB;
export const MIN_MEMORY_BYTES = 512 * MIB;

export interface MemoryShares {
  /** How many file groups fit at once. */
  benches: number;
  /** What DuckDB gets for each, and how many threads that and the cores would allow it. */
  memoryBytes: number;
  threads: number;
}

export function shareMemory(totalBytes: number, wanted: number): MemoryShares {
  if (!(totalBytes >= MIN_MEMORY_BYTES)) {
    throw new RefusedError(`The memory limit must be at least ${MIN_MEMORY_BYTES / MIB} MiB.`);
  }
  const free = totalBytes - PROCESS_BYTES;
  const fitting = Math.floor(free / (BENCH_OVERHEAD + MIN_DUCKDB_BYTES));
  const lanes = Math.max(1, Math.min(availableParallelism(), fitting));
  const benches = Math.max(1, Math.min(wanted, lanes));
  const threads = Math.floor(lanes / benches);
  return { benches, threads, memoryBytes: free / benches - BENCH_OVERHEAD * threads };
}
