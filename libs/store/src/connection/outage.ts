import { Prisma } from '../generated/client.ts';

/** PostgreSQL or Redis did not serve a call. The message names no address, so any caller may see it. */
export class OutageError extends Error {}

/**
 * The messages of pg and Prisma for a connection that was lost or timed out. pg gives these errors no code.
 */
const LOST_CONNECTION =
  /^(timeout exceeded when trying to connect|Connection terminated|Client has encountered a connection error)/;
const LATE_TRANSACTION = /Unable to start a transaction in the given time|on an expired transaction/;
const ADAPTER_KINDS = ['DatabaseNotReachable', 'ConnectionClosed', 'SocketTimeout', 'TooManyConnections'];
/** The SQLSTATEs of a server that is stopping, has crashed or is starting. */
const SERVER_STATES = ['57P01', '57P02', '57P03'];

/** Describes an error caused by an unreachable or slow server. Returns undefined for any other error. */
export function describeOutage(error: unknown): string | undefined {
  if (error instanceof OutageError) return error.message;
  return isDatabaseOutage(error) ? 'PostgreSQL cannot be reached, or is too busy to answer.' : undefined;
}

function isDatabaseOutage(error: unknown): boolean {
  if (!(error instanceof Prisma.PrismaClientKnownRequestError))
    return error instanceof Error && LOST_CONNECTION.test(error.message);
  if (error.code === 'P2028') return LATE_TRANSACTION.test(error.message);
  const adapterError = error.meta?.driverAdapterError as
    { cause?: { kind?: string; originalCode?: string } } | undefined;
  const { kind = '', originalCode = '' } = adapterError?.cause ?? {};
  return ADAPTER_KINDS.includes(kind) || SERVER_STATES.includes(originalCode);
}
