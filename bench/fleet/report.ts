const startedAt = performance.now();

export function note(text: string): void {
  console.log(`${((performance.now() - startedAt) / 1000).toFixed(0).padStart(5)} s  ${text}`);
}

export interface Figure {
  what: string;
  value: number;
  /** What it must stay under. */
  target: number;
  unit: string;
  detail?: string;
}

export function print(figures: Figure[]): void {
  const width = Math.max(...figures.map(({ what }) => what.length));
  const lines = figures.map(({ what, value, target, unit, detail = '' }) =>
    [
      what.padEnd(width),
      `${rounded(value)} ${unit}`.padStart(14),
      `target ${target} ${unit}`.padEnd(18),
      (value <= target ? 'met' : 'MISSED').padEnd(6),
      detail,
    ].join('  '),
  );
  console.log(`\n${lines.join('\n')}\n`);
}

export function rounded(value: number): number {
  return Number(value.toPrecision(3));
}
