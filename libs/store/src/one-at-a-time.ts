import type pg from 'pg';

/**
 * Makes each query wait for the one before. In a transaction, Prisma asks for a row's relations all at once,
 * and pg would then print a warning among the JSON logs.
 */
export function queryOneAtATime(client: pg.ClientBase): void {
  const query = client.query.bind(client) as (...args: unknown[]) => unknown;
  let last: Promise<unknown> = Promise.resolve();
  const inTurn = (...args: unknown[]): unknown => {
    // A call with a callback comes from the pool itself, on a client that no other caller holds.
    if (typeof args.at(-1) === 'function') return query(...args);
    const send = (): unknown => query(...args);
    return (last = last.then(send, send));
  };
  client.query = inTurn as typeof client.query;
}
