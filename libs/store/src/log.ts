import { AsyncLocalStorage } from 'node:async_hooks';

export interface LogFields {
  /** `http` is the line that ends each request. By default, a message that starts with "Cannot" or the like warns. */
  level?: 'http' | 'info' | 'warn' | 'error';
  [name: string]: string | number | boolean | undefined;
}

export type Log = (message: string, fields?: LogFields) => void;

const ambient = new AsyncLocalStorage<LogFields>();

/** Puts these fields on all that `work` logs, now or later. */
export function withLogFields<T>(fields: LogFields, work: () => T): T {
  return ambient.run(fields, work);
}

export function currentLogFields(): LogFields | undefined {
  return ambient.getStore();
}
