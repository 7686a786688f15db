import { AsyncLocalStorage } from 'node:async_hooks';
import { pino, type DestinationStream, type Logger as PinoLogger } from 'pino';

/** From the most to the least talkative. `http` is the level of the line that ends each request. */
export const LOG_LEVELS = ['http', 'info', 'warn', 'error'] as const;

export type Logger = Pick<PinoLogger<'http'>, (typeof LOG_LEVELS)[number] | 'level'>;

type LogFields = Record<string, string | undefined>;

const ambientFields = new AsyncLocalStorage<LogFields>();

/** Adds these fields to every line that `work` logs, now or later. */
export function withLogFields<T>(fields: LogFields, work: () => T): T {
  return ambientFields.run(fields, work);
}

export interface LoggerOptions {
  /** Takes each line, as JSON. */
  destination: DestinationStream;
  /** Applied to the message and to each field that is text. */
  scrub: (text: string) => string;
  /** Gives the fields of every line. */
  fields: () => LogFields;
}

export function createLogger({ destination, scrub, fields }: LoggerOptions): Logger {
  const scrubbed = (value: unknown): unknown => (typeof value === 'string' ? scrub(value) : value);
  return pino(
    {
      customLevels: { http: 25 },
      level: 'http',
      base: null,
      messageKey: 'message',
      timestamp: pino.stdTimeFunctions.isoTime,
      mixin: () => ({ ...fields(), ...ambientFields.getStore() }),
      serializers: { message: scrubbed },
      formatters: {
        level: (level) => ({ level }),
        log: (line) =>
          Object.fromEntries(Object.entries(line).map(([name, value]) => [name, scrubbed(value)])),
      },
    },
    destination,
  );
}
