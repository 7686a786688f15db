import type { GetOptions } from './object-store.ts';

/** The consecutive ranges that cover `size` bytes. */
export function rangesOf(size: number, step: number): { offset: number; length: number }[] {
  return Array.from({ length: Math.ceil(size / step) }, (_, position) => ({
    offset: position * step,
    length: Math.min(step, size - position * step),
  }));
}

export function rangeHeaderOf(range: NonNullable<GetOptions['range']>): string {
  return 'last' in range
    ? `bytes=-${range.last}`
    : `bytes=${range.offset}-${range.offset + range.length - 1}`;
}
