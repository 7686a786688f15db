import { setTimeout as sleep } from 'node:timers/promises';

/** Polls `condition`, and returns whether it became true within `ms`. */
export async function becomesTrueWithin(ms: number, condition: () => Promise<boolean>): Promise<boolean> {
  const giveUpAt = performance.now() + ms;
  while (!(await condition())) {
    if (performance.now() > giveUpAt) return false;
    await sleep(200);
  }
  return true;
}
