const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];

/**
 * Parses a size such as `512MB` into bytes, with 1024 bytes to a kilobyte. Returns null if the text is not a
 * size.
 */
export function bytesIn(text: string): number | null {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) ?([KMGT])(?:i?B)?$/i.exec(text) ?? [];
  return Number(amount)
    ? Math.round(Number(amount) * 1024 ** (1 + 'KMGT'.indexOf(unit.toUpperCase())))
    : null;
}

export function describeBytes(bytes: number): string {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${UNITS[power]}`;
}
