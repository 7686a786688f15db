import { availableParallelism } from 'node:os';
import { RefusedError } from '@laketender/common/errors';

const MIB = 1024 * 1024;
export const DEFAULT_MEMORY_BYTES = 1024 * MIB;
/** The memory set aside for Node, DuckDB's code, and buffers that wait for the garbage collector. */
const PROCESS_BYTES = 200 * MIB;
/** The memory that a DuckDB session takes beyond what DuckDB accounts for. */
const SESSION_OVERHEAD = 100 * MIB;
const MIN_DUCKDB_BYTES = 180 * MIB;
export const MIN_MEMORY_BYTES = 512 * MIB;

export interface MemoryShares {
  /** How many DuckDB sessions run at once. Each works on one file group. */
  sessions: number;
  /** DuckDB's memory limit in each session, and how many threads that memory and the cores allow it. */
  memoryBytes: number;
  threads: number;
}

export function shareMemory(totalBytes: number, wanted: number): MemoryShares {
  if (!(totalBytes >= MIN_MEMORY_BYTES)) {
    throw new RefusedError(`The memory limit must be at least ${MIN_MEMORY_BYTES / MIB} MiB.`);
  }
  const free = totalBytes - PROCESS_BYTES;
  const fitting = Math.floor(free / (SESSION_OVERHEAD + MIN_DUCKDB_BYTES));
  const concurrency = Math.max(1, Math.min(availableParallelism(), fitting));
  const sessions = Math.max(1, Math.min(wanted, concurrency));
  const threads = Math.floor(concurrency / sessions);
  return { sessions, threads, memoryBytes: free / sessions - SESSION_OVERHEAD * threads };
}
