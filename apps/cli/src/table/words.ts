import type { Cost, Footprint } from '@laketender/engine';

const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];

export function describeFootprint({ files, bytes }: Footprint): string {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${counted(files, 'file')}, ${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${UNITS[power]}`;
}

export function describeCost({ wallMs, cpuMs }: Cost): string {
  return `${(wallMs / 1000).toFixed(1)} s, ${(cpuMs / 1000).toFixed(1)} s of CPU`;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}
