import { availableParallelism } from 'node:os';
import { RefusedError } from '@laketender/table-format';

const MIB = 1024 * 1024;
export const DEFAULT_MEMORY_BYTES = 1024 * MIB;
/** Node, DuckDB's code, and buffers that wait for the garbage collector. */
const PROCESS_BYTES = 200 * MIB;
/** What a workbench takes beyond the memory that DuckDB accounts for. */
const BENCH_OVERHEAD = 120 * MIB;
const LEAST_FOR_DUCKDB = 160 * MIB;
export const LEAST_MEMORY_BYTES = 512 * MIB;

/** How many file groups fit in a process's memory at once, and how much DuckDB gets for each. */
export function shareMemory(totalBytes: number, wanted: number): { benches: number; memoryBytes: number } {
  if (!(totalBytes >= LEAST_MEMORY_BYTES)) {
    throw new RefusedError(`The memory limit must be at least ${LEAST_MEMORY_BYTES / MIB} MiB.`);
  }
  const free = totalBytes - PROCESS_BYTES;
  const fitting = Math.floor(free / (BENCH_OVERHEAD + LEAST_FOR_DUCKDB));
  const benches = Math.max(1, Math.min(wanted, availableParallelism(), fitting));
  return { benches, memoryBytes: free / benches - BENCH_OVERHEAD };
}
