import { LaketenderError, messageOf } from '@laketender/common/errors';
import type { OrderHandler } from '../../process/order-handler.ts';
import { runIngestion } from './run-ingestion.ts';

/** After a stop, a commit in progress has this long to finish, and then as long again to roll back. */
const GRACE_MS = 10_000;

/** Runs one ingestion until it fails or is stopped. */
export const ingestionOrders: OrderHandler<'ingestion'> = {
  title: 'ingestion',
  idleTitle: 'ingestion',
  orphanGraceMs: 2 * GRACE_MS,
  async run(order, { stopping, request }) {
    const aborting = new AbortController();
    stopping.addEventListener('abort', () =>
      setTimeout(() => aborting.abort(new LaketenderError('It was stopped.')), GRACE_MS),
    );
    try {
      await runIngestion(order, { report: request, stopping, aborting: aborting.signal });
      return { result: { failure: null }, isReusable: false };
    } catch (error) {
      if (!stopping.aborted && !(error instanceof LaketenderError)) console.error(error);
      return { result: { failure: stopping.aborted ? null : messageOf(error) }, isReusable: false };
    }
  },
};
