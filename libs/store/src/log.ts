import { AsyncLocalStorage } from 'node:async_hooks';

export interface LogFields {
  /**
   * `http` is the level of the line that ends each request. The default is `warn` for a message that starts
   * with "Cannot" or the like.
   */
  level?: 'http' | 'info' | 'warn' | 'error';
  [name: string]: string | number | boolean | undefined;
}

export type Log = (message: string, fields?: LogFields) => void;

const ambient = new AsyncLocalStorage<LogFields>();

/** Adds these fields to every line that `work` logs, now or later. */
export function withLogFields<T>(fields: LogFields, work: () => T): T {
  return ambient.run(fields, work);
}

export function currentLogFields(): LogFields | undefined {
  return ambient.getStore();
}
