import { readdirSync, readFileSync } from 'node:fs';
import { errorCodeOf } from '@laketender/common/errors';

// What a process uses, from Linux's /proc. One that has ended uses nothing.

const TICKS_A_SECOND = 100;

export function residentMib(pid: number): number {
  return mibOf(pid, 'VmRSS');
}

export function peakResidentMib(pid: number): number {
  return mibOf(pid, 'VmHWM');
}

export function cpuSeconds(pid: number): number {
  const [user, system] = statOf(pid).slice(11).map(Number);
  return ((user ?? 0) + (system ?? 0)) / TICKS_A_SECOND;
}

export function descendantsOf(pid: number): number[] {
  const all = readdirSync('/proc').map(Number).filter(Number.isInteger);
  const parents = new Map(all.map((each) => [each, Number(statOf(each)[1])]));
  const below = (parent: number): number[] =>
    all.filter((each) => parents.get(each) === parent).flatMap((child) => [child, ...below(child)]);
  return below(pid);
}

function mibOf(pid: number, field: string): number {
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(read(pid, 'status'))?.[1] ?? 0) / 1024;
}

/** The fields that follow the program's name, which may hold spaces. */
function statOf(pid: number): string[] {
  const stat = read(pid, 'stat');
  return stat.slice(stat.lastIndexOf(')') + 2).split(' ');
}

function read(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch (error) {
    if (['ENOENT', 'ESRCH'].includes(errorCodeOf(error) ?? '')) return '';
    throw error;
  }
}
