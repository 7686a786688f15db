import { logBytesOf, type FileSlice } from '@laketender/table-format/file-group/file-slice';

export interface Footprint {
  files: number;
  bytes: number;
}

export interface Cost {
  wallMs: number;
  cpuMs: number;
}

/** The fields that every service's receipt has. */
export interface ServiceReceipt extends Cost {
  service: string;
  engine: 'native' | 'spark';
  /** Null for work that has no instant of its own. */
  instant: string | null;
  plannedBy: 'laketender' | 'writer';
  /** Whether an earlier, dead attempt at the same plan was rolled back first. */
  rolledBackAttempt: boolean;
  /** Whether the result was read back from storage, and found as planned. */
  verified: boolean;
  /** `before` counts the files that the service read or removed, and `after` those it left in their place. */
  before: Footprint;
  after: Footprint;
}

/** The fields that every service's plan has. Its footprint is the files that it would read or remove. */
export interface ServicePlan extends Footprint {
  /** Null for a plan that is yet to be made. */
  instant: string | null;
  /** Absent for the native engine. */
  engine?: 'spark';
}

export interface Outcome<
  Plan extends ServicePlan = ServicePlan,
  Receipt extends ServiceReceipt = ServiceReceipt,
> {
  status: 'done' | 'dry-run' | 'nothing-to-do';
  /** What was run; in a dry run, what would be. */
  plans: Plan[];
  receipts: Receipt[];
  /** Why work was left undone, or why there was none. */
  reason?: string | undefined;
  /** Which engine `auto` chose, and why. */
  engineReason?: string | undefined;
}

export function footprintOf(slice: FileSlice): Footprint {
  return {
    files: slice.logFiles.length + (slice.baseFile ? 1 : 0),
    bytes: logBytesOf(slice) + (slice.baseFile?.size ?? 0),
  };
}

export function totalOf(footprints: Footprint[]): Footprint {
  return footprints.reduce(
    (sum, each) => ({ files: sum.files + each.files, bytes: sum.bytes + each.bytes }),
    { files: 0, bytes: 0 },
  );
}

/** Starts measuring wall time and CPU time. The returned function reports the cost so far. */
export function startMeter(): () => Cost {
  const [startedAt, cpuAtStart] = [performance.now(), process.cpuUsage()];
  return () => {
    const { user, system } = process.cpuUsage(cpuAtStart);
    return { wallMs: Math.round(performance.now() - startedAt), cpuMs: Math.round((user + system) / 1000) };
  };
}
