import { totalOf, type Footprint } from '../service/outcome.ts';

export function footprintOfFiles(files: { size: number }[]): Footprint {
  return totalOf(files.map(({ size }) => ({ files: 1, bytes: size })));
}
