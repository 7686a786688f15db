import { availableParallelism, loadavg } from 'node:os';

type Target = { below: number } | { atLeast: number };

export function printHeading(title: string): void {
  console.log(`\n${title} (load average ${loadavg()[0]?.toFixed(1)} on ${availableParallelism()} cores)`);
}

/** A figure that misses its target fails nothing, since that can be the machine's doing. */
export function printFigure(name: string, value: number, unit: string, target?: Target): void {
  const figure = value.toLocaleString('en', { maximumFractionDigits: value < 10 ? 2 : value < 100 ? 1 : 0 });
  const verdict = target ? verdictOn(value, unit, target) : '';
  console.log(`  ${name.padEnd(48)}${figure.padStart(7)} ${unit.padEnd(9)}${verdict}`.trimEnd());
}

/** The target is for the median. */
export function printTimes(name: string, times: number[], target?: Target): void {
  printFigure(`${name}, median of ${times.length}`, medianOf(times), 'ms', target);
  printFigure(`${name}, worst`, Math.max(...times), 'ms');
}

export function medianOf(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? NaN;
}

function verdictOn(value: number, unit: string, target: Target): string {
  const [wanted, isMet] =
    'below' in target
      ? [`under ${target.below.toLocaleString('en')}`, value < target.below]
      : [`at least ${target.atLeast.toLocaleString('en')}`, value >= target.atLeast];
  return `target: ${wanted} ${unit}, ${isMet ? 'met' : 'MISSED'}`;
}
