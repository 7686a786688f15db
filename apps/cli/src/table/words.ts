import { describeBytes } from '@laketender/common/sizes';
import type { Cost } from '@laketender/engine/run/cost';
import type { FileTotals } from '@laketender/engine/run/file-totals';

export function describeTotals({ files, bytes }: FileTotals): string {
  return `${counted(files, 'file')}, ${describeBytes(bytes)}`;
}

export function describeCost({ wallMs, cpuMs }: Cost): string {
  return `${(wallMs / 1000).toFixed(1)} s, ${(cpuMs / 1000).toFixed(1)} s of CPU`;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}
