import pg from 'pg';
import { startDeadline } from './deadline.ts';
import { OutageError } from './outage.ts';

type Callback = (error: unknown, result?: unknown) => void;

/**
 * Returns a class for a pool's `Client` option, which differs from pg's own in two ways:
 *
 * - A statement that gets no answer in time closes its connection, which also rolls its transaction back. pg's
 *   `query_timeout` leaves the connection open, and the pool would hand the next caller a transaction that never
 *   ended.
 * - Each statement waits for the one before. In a transaction, Prisma asks for a row's relations all at once, and
 *   pg would then print a warning among the JSON logs.
 */
export function clientWithDeadline(timeoutMs: number): typeof pg.Client {
  return class extends pg.Client {
    private last: Promise<unknown> = Promise.resolve();

    override query(...args: unknown[]): never {
      const callback = typeof args.at(-1) === 'function' ? (args.pop() as Callback) : undefined;
      const send = (): Promise<unknown> => this.sendInTime(args);
      this.last = this.last.then(send, send);
      if (callback) this.last.then((result) => callback(undefined, result), callback);
      // No one type satisfies all of pg's overloads, but `never`.
      return this.last as never;
    }

    private sendInTime(args: unknown[]): Promise<unknown> {
      return new Promise((resolve, reject) => {
        const cancel = startDeadline(timeoutMs, () => {
          reject(new OutageError(`PostgreSQL did not answer within ${timeoutMs / 1000} s.`));
          void this.end();
        });
        super
          .query(...(args as [pg.QueryConfig]))
          .finally(cancel)
          .then(resolve, reject);
      });
    }
  };
}
