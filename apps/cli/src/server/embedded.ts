import { resolve } from 'node:path';
import { checkCanListen } from '@laketender/api/http/listening';
import { DEFAULT_POOL } from '@laketender/contracts/tables';
import { startEmbeddedDatabase } from '@laketender/store/embedded/embedded-database';
import type { Store } from '@laketender/store/store';
import { openApi } from './api-role.ts';
import { readApiSettings } from './api-settings.ts';
import { createDataFolder, withKeptSecretKeys } from './data-folder.ts';
import { setUpDemo } from './demo.ts';
import { setUpDemoChain } from './demo-chain.ts';
import { readEnvironment } from './environment.ts';
import type { ListenFlags, WorkFlags } from './flags.ts';
import { installation } from './installation.ts';
import { runUntilStopped } from './lifetime.ts';
import { log } from './log.ts';
import { openStore } from './open-store.ts';
import { isLoopback } from './variable-types.ts';
import { readVariables } from './variables.ts';
import { INGESTION_STOP_MS, openWorker } from './worker-role.ts';

/** Runs the database, the API and a worker of the default pool. */
export async function runEmbedded(flags: ListenFlags & WorkFlags & { demo?: boolean }): Promise<void> {
  const dataFolder = resolve(flags.dataDir);
  const environment = readEnvironment({ dataFolder, onLoopback: isLoopback(flags.host) });
  const apiSettings = readApiSettings(dataFolder);
  const workerVariables = readVariables('worker');
  const givenKeys = environment.secretKeys;
  await checkCanListen(flags.host, flags.port);
  await createDataFolder(dataFolder);

  await runUntilStopped(async (lifetime) => {
    log.info(`Starting the embedded database in ${dataFolder}.`);
    const database = await startEmbeddedDatabase(installation.databaseProgram, dataFolder);
    lifetime.defer(() => database.stop());
    void database.ended.then(() => lifetime.fail(new Error('The embedded database stopped unexpectedly.')));

    const open = (secretKeys: string[]): Promise<Store> =>
      openStore({ databaseUrl: database.url }, { ...environment, secretKeys }, lifetime);
    const store = await (givenKeys.length > 0 ? open(givenKeys) : withKeptSecretKeys(dataFolder, open));
    // This process holds the folder's lock, so any lease was left by a process that died.
    await store.recoverAll();

    const { api, serve } = await openApi(store, environment, apiSettings, flags, lifetime);
    if (flags.demo) await setUpDemo(api, dataFolder);
    await serve();
    await openWorker(store, environment, workerVariables, { ...flags, pool: DEFAULT_POOL }, lifetime);
    if (!flags.demo) return;
    const stopping = new AbortController();
    lifetime.defer(() => Promise.resolve(stopping.abort()));
    void setUpDemoChain(api, dataFolder, stopping.signal).catch((error: Error) => {
      if (!stopping.signal.aborted) log.warn(`Cannot set up the demo's pipeline: ${error.message}`);
    });
  }, INGESTION_STOP_MS);
}
