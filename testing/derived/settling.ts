import type { Derived } from '@laketender/contracts/derived';
import { expect } from 'vitest';
import type { Client } from '../service/client.ts';
import { eventually } from '../service/program.ts';

/** `route` is such as /pipelines/NAME. */
export function becomes(api: Client, route: string, expected: object): Promise<Derived> {
  return eventually(async () => {
    const found = await api.get<Derived>(route);
    expect(found, found.reason).toMatchObject(expected);
    return found;
  });
}

export async function refreshed(api: Client, route: string, action = 'refresh'): Promise<Derived> {
  await api.expecting(202, 'POST', `${route}/${action}`, undefined, { 'content-type': 'application/json' });
  return becomes(api, route, { state: 'current' });
}
