import { LaketenderError } from '@laketender/table-format';

/** A fault of the query, whose message tells its author nothing that they may not know. */
export class QueryError extends LaketenderError {
  constructor(
    readonly kind: 'invalid' | 'unknown-name' | 'forbidden' | 'limit',
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}
