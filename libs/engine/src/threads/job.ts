import { DamagedFileError, LaketenderError, messageOf } from '@laketender/common/errors';
import { StorageError } from '@laketender/storage/storage-error';

/** Work on local files that keeps a core busy. Its input and output must survive structured cloning. */
export interface ThreadJob<Input, Output> {
  name: string;
  run: (input: Input) => Promise<Output>;
}

export type ThreadReply<Output> = { output: Output } | { error: SerialError };

type SerialError = Pick<Error, 'name' | 'message' | 'stack'>;

/** An error loses its class and its own fields between threads, so they are sent apart. */
const CLASSES = [LaketenderError, DamagedFileError, StorageError];

export function serializeError(error: unknown): SerialError {
  if (!(error instanceof Error)) return { name: 'Error', message: messageOf(error) };
  return { ...error, name: error.name, message: error.message, stack: error.stack ?? '' };
}

export function errorFrom(fields: SerialError): Error {
  const { prototype } = CLASSES.find(({ name }) => name === fields.name) ?? Error;
  return Object.assign(Object.setPrototypeOf(new Error(), prototype) as Error, fields);
}
