import { totalOf, type Footprint } from '@laketender/engine/run/outcome';

export function footprintOfFiles(files: { size: number }[]): Footprint {
  return totalOf(files.map(({ size }) => ({ files: 1, bytes: size })));
}
