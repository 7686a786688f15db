import { LaketenderError } from '@laketender/common/errors';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { StorageError } from '@laketender/storage/storage-error';
import { expect } from 'vitest';
import { intercepted } from '../../../../testing/stand-in-service.ts';
import { fingerprintOf } from './table-state.ts';

const NEEDS_ROOM = /^(write|create|moveIn|makeFolder) /;

/** What befalls a process that lives on, at the change number `point`. Each says what becomes of one change. */
export const FAILURES = {
  'an error': (number, point) => number === point && 'EIO',
  'an error after the change took effect': (number, point) => number === point && 'late EIO',
  'a disk that stays full': (number, point, change) => number >= point && NEEDS_ROOM.test(change) && 'ENOSPC',
};

/** `recovered` holds the states from which a next run has finished the job already. */
export async function survivesFailure(rehearsal, failure, point, recovered = new Set()) {
  const path = rehearsal.copy();
  let count = 0;
  const storage = intercepted(new LocalStorage(path), async (perform, change) => {
    const fate = FAILURES[failure](count++, point, change);
    if (!fate) return perform();
    if (fate === 'late EIO') await perform();
    throw new StorageError('write', change, Object.assign(new Error(fate), { code: fate.split(' ').at(-1) }));
  });
  const outcome = await rehearsal.run(path, { storage }).catch((error) => error);
  expect(count, 'the changes that were tried').toBeGreaterThan(point);
  if (outcome instanceof Error) expect(outcome, outcome.stack).toBeInstanceOf(LaketenderError);

  await rehearsal.expectReadable(path);
  const shape = rehearsal.shapeOf(path).join();
  if (!recovered.has(shape)) {
    await rehearsal.runAgain(path);
    await rehearsal.expectFinished(path);
    recovered.add(shape);
  }
  rehearsal.discard(path);
}

/** Until it thaws, a frozen process is a dead one. It freezes after all its checks, as it is about to make the change. */
export async function survivesStop(rehearsal, point, storageOf = (path) => new LocalStorage(path)) {
  const path = rehearsal.copy();
  const thaw = await freezeAt(rehearsal, path, point, storageOf(path));
  await rehearsal.expectReadable(path);

  await rehearsal.runAgain(path);
  await rehearsal.expectFinished(path);

  const finished = fingerprintOf(path);
  const outcome = await thaw();
  expect(fingerprintOf(path), 'the table after the thaw').toEqual(finished);
  if (outcome instanceof Error) expect(outcome, outcome.stack).toBeInstanceOf(LaketenderError);
  rehearsal.discard(path);
}

/** Runs the service until it is about to make the change number `point`. The returned function lets it go on. */
export async function freezeAt(rehearsal, path, point, real = new LocalStorage(path)) {
  const [frozen, thawed] = [signal(), signal()];
  const underWay = [];
  let count = 0;
  const storage = intercepted(real, async (perform) => {
    if (count++ >= point) {
      frozen.give('frozen');
      await thawed.given;
    }
    underWay.push(perform());
    return underWay.at(-1);
  });
  const outcome = rehearsal.run(path, { storage }).catch((error) => error);
  expect(await Promise.race([frozen.given, outcome])).toBe('frozen');
  await Promise.all(underWay);
  return () => {
    thawed.give();
    return outcome;
  };
}

function signal() {
  let give;
  return { given: new Promise((resolve) => (give = resolve)), give };
}

/** The change that completes an instant, or else the last but the two that end a hold of the lock. */
export function commitPointOf({ changes }) {
  const point = changes.findLastIndex((change) =>
    /^create .*\.(\w*commit|clean|rollback|restore|savepoint)$/.test(change),
  );
  return point >= 0 ? point : changes.length - 3;
}
