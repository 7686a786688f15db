import 'reflect-metadata';
import { sourceSchema } from '@laketender/contracts/ingestion-sources';
import { expect, it, onTestFinished, vi } from 'vitest';
import { addTable, databaseOf, openEmbeddedStore } from '../../../testing/service/embedded-store.ts';
import { freePort } from '../../../testing/service/free-port.ts';
import { IngestionsService } from '../src/ingestions/ingestions.service.ts';

it('keeps an ingestion whose process has not ended, since that could recreate its replication slot', async () => {
  const { store, close } = await openEmbeddedStore();
  onTestFinished(close);
  const server = { host: '127.0.0.1', port: await freePort(), database: 'shop', user: 'reader' };
  const source = store.secrets.encryptSource(
    sourceSchema.parse({ kind: 'postgres', ...server, table: 'orders' }),
  );
  const lease = { kind: 'ingestion', subject: '', holder: crypto.randomUUID(), expiresAt: new Date() };
  const { holder } = await databaseOf(store).taskLease.create({ data: lease });
  const { id } = await databaseOf(store).ingestion.create({
    data: {
      name: 'orders',
      tableId: await addTable(store),
      source,
      settings: {},
      createdBy: 'a test',
      holder,
    },
  });
  const ingestions = new IngestionsService(store, undefined, undefined);
  // Each reading of the clock is a minute later, so the wait for the process runs out at once.
  let now = performance.now();
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => (now += 60_000));
  onTestFinished(() => clock.mockRestore());

  await expect(ingestions.remove(id, false)).rejects.toThrow('Its process has not ended');
  expect(await databaseOf(store).ingestion.findMany()).toMatchObject([{ id, paused: true }]);

  await ingestions.remove(id, true);
  expect(await databaseOf(store).ingestion.count()).toBe(0);
});
