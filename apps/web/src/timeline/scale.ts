/**
 * Maps times to positions on an axis, and back. A millisecond is one unit, except in `cuts`, the idle gaps
 * that are shortened.
 */
export interface Scale {
  length: number;
  placeOf: (ms: number) => number;
  timeAt: (place: number) => number;
  cuts: { from: number; to: number; ms: number }[];
}

/** A gap counts as idle if it is more than this many times as long as a usual gap. */
const IDLE_FACTOR = 12;
const MIN_USUAL_MS = 1000;

/**
 * Builds the scale for these times. With `cutsIdleTime`, long gaps between them are shortened, so that bursts
 * of activity that lie far apart are all legible.
 */
export function scaleOf(moments: number[], cutsIdleTime: boolean): Scale {
  const times = [...new Set(moments)].sort((a, b) => a - b);
  const gaps = times.slice(1).map((time, index) => time - times[index]!);
  const usual = Math.max(
    [...gaps].sort((a, b) => a - b)[Math.floor((gaps.length - 1) * 0.75)] ?? 0,
    MIN_USUAL_MS,
  );
  const isIdle = (gap: number) => cutsIdleTime && gap > usual * IDLE_FACTOR;
  const busyMs = gaps.reduce((sum, gap) => sum + (isIdle(gap) ? 0 : gap), 0);
  const cutLength = Math.min(Math.max(busyMs / 12, usual), usual * IDLE_FACTOR);

  const places = [0];
  const cuts: Scale['cuts'] = [];
  for (const gap of gaps) {
    const from = places.at(-1)!;
    const to = from + (isIdle(gap) ? cutLength : gap);
    if (isIdle(gap)) cuts.push({ from, to, ms: gap });
    places.push(to);
  }
  return {
    length: places.at(-1)!,
    placeOf: (ms) => interpolate(ms, times, places),
    timeAt: (place) => interpolate(place, places, times),
    cuts,
  };
}

/** Interpolates linearly between the known points, and extrapolates with a slope of 1 beyond them. */
function interpolate(x: number, xs: number[], ys: number[]): number {
  const after = xs.findIndex((known) => known > x);
  if (after <= 0) return x - (xs.at(after) ?? 0) + (ys.at(after) ?? 0);
  const [x0, x1, y0, y1] = [xs[after - 1]!, xs[after]!, ys[after - 1]!, ys[after]!];
  return y0 + ((x - x0) / (x1 - x0)) * (y1 - y0);
}
