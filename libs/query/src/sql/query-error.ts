import { LaketenderError } from '@laketender/common/errors';

/** A fault in a user's query. Its message reveals nothing that the query's author is not allowed to know. */
export class QueryError extends LaketenderError {
  constructor(
    readonly kind: 'invalid' | 'unknown-name' | 'forbidden' | 'limit',
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}
