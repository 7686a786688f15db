import { describeBytes } from '@laketender/common/sizes';
import type { Cost, Footprint } from '@laketender/engine/run/outcome';

export function describeFootprint({ files, bytes }: Footprint): string {
  return `${counted(files, 'file')}, ${describeBytes(bytes)}`;
}

export function describeCost({ wallMs, cpuMs }: Cost): string {
  return `${(wallMs / 1000).toFixed(1)} s, ${(cpuMs / 1000).toFixed(1)} s of CPU`;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}
