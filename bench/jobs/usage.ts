import { readFileSync } from 'node:fs';

const MS_PER_TICK = 10;

export interface Usage {
  cpuMs: number;
  /** With those that have ended. */
  childrenCpuMs: number;
  /** With that of its children. */
  residentMiB: number;
}

/** What a process has used so far. It needs Linux. */
export function usageOf(pid: number): Usage {
  const read = (file: string): string => readFileSync(`/proc/${pid}/${file}`, 'utf8');
  const stat = read('stat');
  // The command's name stands in parentheses, and can hold anything.
  const ticks = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const msAt = (user: number): number => (Number(ticks[user]) + Number(ticks[user + 1])) * MS_PER_TICK;
  const children = read(`task/${pid}/children`).split(' ').filter(Boolean).map(Number).map(usageOf);
  const residentKiB = Number(/VmRSS:\s*(\d+)/.exec(read('status'))?.[1] ?? 0);
  return {
    cpuMs: msAt(11),
    childrenCpuMs: children.reduce((sum, child) => sum + child.cpuMs + child.childrenCpuMs, msAt(13)),
    residentMiB: children.reduce((sum, child) => sum + child.residentMiB, residentKiB / 1024),
  };
}
