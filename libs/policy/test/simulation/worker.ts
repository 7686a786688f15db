import { utimesSync } from 'node:fs';
import { LaketenderError } from '@laketender/common/errors';
import { MIN_MEMORY_BYTES } from '@laketender/engine/duckdb/memory';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { runJobService } from '@laketender/worker/orders/job/run-service';
import { outcomeOfError } from '@laketender/worker/process/error-outcome';
import { intercepted } from '../../../../testing/stand-in-service.ts';

const MINUTE = 60_000;
/** After so long without a sign of life, the service gives a job to another worker. */
const LEASE_MS = MINUTE;
const FAULT_RATE = 0.012;

/**
 * One process at a job, through the worker's own handler. At each change to storage it takes time, and may fail,
 * freeze or die. `onLost` is called when the service would miss it. Gives its outcome, or null if it was lost.
 */
export async function attemptJob(world, path, request, onLost) {
  const { clock, random } = world;
  let state = 'alive';
  let earlier = Promise.resolve();

  async function change(perform, description) {
    if (state === 'dead') throw new LaketenderError('killed');
    const fault =
      world.hasFaults && random.chance(FAULT_RATE) && random.pick(['deaths', 'freezes', 'errors']);
    if (fault) world.count(fault);
    if (fault === 'errors') throw new LaketenderError(`Cannot ${description}`);
    if (fault) {
      if (state === 'alive') clock.spawn(() => clock.sleep(LEASE_MS).then(onLost));
      state = fault === 'deaths' ? 'dead' : 'lost';
      if (state === 'dead') throw new LaketenderError('killed');
    }
    await clock.sleep(fault ? random.between(LEASE_MS, 10 * MINUTE) : random.between(5, 300));
    const result = await perform();
    // The kernel dates files by the real time.
    const file = /^(?:write|create|moveIn) (.*)/.exec(description)?.[1];
    if (file && result !== false) utimesSync(file, new Date(), new Date());
    return result;
  }

  const storage = intercepted(new LocalStorage(path), (perform, description) => {
    const result = earlier.then(() => change(perform, description));
    earlier = Promise.allSettled([result]);
    return result;
  });
  const table = { storage, lock: { provider: 'filesystem' }, writer: {} };
  const run = {
    memoryBytes: MIN_MEMORY_BYTES,
    timing: { beatMs: 1e9, clockSkewMs: 0, readerStartMs: 0, pollMs: 1000 },
  };
  const outcome = await runJobService({ request }, table, run).catch((error) => {
    if (error instanceof LaketenderError) return outcomeOfError(error);
    throw error;
  });
  return state === 'alive' ? outcome : null;
}
