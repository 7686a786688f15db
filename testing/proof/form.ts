import { Random } from './random.ts';

/** `.ci/run --full` runs the long form of each test, and `npm run prove` that of each proof. */
export const IS_LONG = process.env.PROVE === '1';

/** All that a proof draws follows from this. */
export const SEED = Number(process.env.PROVE_SEED ?? 1);

/** All the items in the long form. In the quick one, `count` of them, drawn for this `purpose`. */
export function sampleOf<T>(items: T[], count: number, purpose: string): T[] {
  if (IS_LONG) return items;
  const chosen = new Set(new Random(`${SEED} ${purpose}`).shuffled(items).slice(0, count));
  return items.filter((item) => chosen.has(item));
}

/** The cases of a list that only the long form runs: `[6, ...inLongForm(8), 9]`. */
export function inLongForm<T>(...items: T[]): T[] {
  return IS_LONG ? items : [];
}

/** Prints what a long form has covered. */
export function report(subject: string, figures: object): void {
  if (IS_LONG) process.stdout.write(`${subject}: ${JSON.stringify(figures)}\n`);
}
