import { logBytesOf, type FileSlice } from '@laketender/table-format';

export interface Footprint {
  files: number;
  bytes: number;
}

export interface Cost {
  wallMs: number;
  cpuMs: number;
}

/** What the receipt of every service says. */
export interface ServiceReceipt extends Cost {
  service: string;
  engine: 'native' | 'spark';
  /** Null for work that has no instant of its own. */
  instant: string | null;
  plannedBy: 'laketender' | 'writer';
  /** Whether a dead attempt at the same plan came first. */
  rolledBackAttempt: boolean;
  /** Whether the result was read back from storage, and found as planned. */
  verified: boolean;
  /** The files that the service read or removed, and those that it left in their place. */
  before: Footprint;
  after: Footprint;
}

/** What the plan of every service says. Its footprint is the files that it would read or remove. */
export interface ServicePlan extends Footprint {
  /** Null for a plan that is yet to be made. */
  instant: string | null;
  /** Only if it is not the native one. */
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

/** The returned function gives the cost so far. */
export function startMeter(): () => Cost {
  const [startedAt, cpuAtStart] = [performance.now(), process.cpuUsage()];
  return () => {
    const { user, system } = process.cpuUsage(cpuAtStart);
    return { wallMs: Math.round(performance.now() - startedAt), cpuMs: Math.round((user + system) / 1000) };
  };
}
