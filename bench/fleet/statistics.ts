export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function mean(values: number[]): number {
  return sum(values) / values.length;
}

/** By nearest rank. */
export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1] ?? NaN;
}

/** By least squares. */
export function slope(xs: number[], ys: number[]): number {
  const [x0, y0] = [mean(xs), mean(ys)];
  return sum(xs.map((x, n) => (x - x0) * (ys[n]! - y0))) / sum(xs.map((x) => (x - x0) ** 2));
}
