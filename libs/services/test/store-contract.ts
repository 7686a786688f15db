import { expect, it } from 'vitest';
import { report, sampleOf, SEED } from '../../../testing/proof/form.ts';
import { intercepted } from '../../../testing/stand-in-service.ts';
import { holdingUp, startRelay } from '../../../testing/storage/relay.ts';
import { download, entriesAt, upload, type TestStore } from '../../../testing/storage/test-store.ts';
import { freezeAt } from './proof/faults.ts';
import { Rehearsal } from './proof/rehearsal.ts';
import { oneVersionEach, OPTIONS } from './proof/scenarios.ts';

/** Declares the crash sweep and the frozen-process test on a remote store. A table on a local disk is their measure. */
export function storeContract(name: string, store: TestStore) {
  it.each(sampleOf(oneVersionEach(SEED), 1, name))(
    '$name is finished by the next run wherever it stops, and changes nothing when it thaws',
    async (scenario) => {
      const rehearsal = await Rehearsal.of(scenario);
      // An upload dates each heartbeat anew.
      rehearsal.settings = {
        ...rehearsal.settings,
        lock: store.lock,
        timing: { ...OPTIONS.timing, hudiExpiryMs: 0 },
      };
      const { changes, requests } = await countedRun(rehearsal);

      const stops = sampleOf([...Array(changes).keys()], 1, `${name} ${scenario.name}`);
      for (const point of stops) {
        await survives(rehearsal, `a stop at change ${point}`, (location) =>
          freezeAt(rehearsal, location, point, store.openVia(store.port, location)),
        );
      }
      const delays = sampleOf([...Array(requests).keys()], 1, `${name} ${scenario.name}, delayed`);
      for (const point of delays)
        await survives(rehearsal, `a delay of request ${point}`, (location) =>
          delayAt(rehearsal, location, point),
        );

      report(`${name}, ${scenario.name}`, { stops: stops.length, delays: delays.length });
      expect(Math.min(stops.length, delays.length)).toBeGreaterThan(0);
    },
  );

  async function countedRun(rehearsal) {
    const location = await upload(rehearsal.copy(), store.newLocation());
    const { port, calls } = await startRelay(store.port);
    let changes = 0;
    const storage = intercepted(store.openVia(port, location), (perform) => (changes++, perform()));
    await rehearsal.run(location, { storage });
    await rehearsal.expectFinished(await download(location));
    // How many logs the metadata table gets, and how deletes are batched, differs a little from run to run.
    return {
      changes: Math.ceil(changes * 0.9),
      requests: Math.ceil(calls.filter(store.takesEffect).length * 0.9),
    };
  }

  /** Holds a request up in the network, after each check that its sender could make. */
  async function delayAt(rehearsal, location, point) {
    let count = 0;
    const frozen = holdingUp((call) => store.takesEffect(call) && count++ === point);
    const { port } = await startRelay(store.port, frozen.decide);
    const outcome = rehearsal
      .run(location, { storage: store.openVia(port, location) })
      .catch((error) => error);
    expect(await Promise.race([frozen.arrived, outcome])).toHaveProperty('url');
    return () => (frozen.release(), outcome);
  }

  async function survives(rehearsal, fault, freeze) {
    const location = await upload(rehearsal.copy(), store.newLocation());
    const thaw = await freeze(location);

    await rehearsal.runAgain(location, { storage: store.openVia(store.port, location) });
    await rehearsal.expectFinished(await download(location)).catch((error) => {
      throw Object.assign(error, { message: `After ${fault}: ${error.message}` });
    });

    const finished = await entriesAt(location);
    await thaw();
    expect(await entriesAt(location), `the table after ${fault} has ended`).toEqual(finished);
  }
}
