import { resolve } from 'node:path';
import { createApi, type Api } from '@laketender/api/api';
import { checkCanListen } from '@laketender/api/http/listening';
import type { Store } from '@laketender/store/store';
import { readApiSettings, type ApiSettings } from './api-settings.ts';
import { keptAdminToken } from './data-folder.ts';
import { readEnvironment, readServers, type Environment } from './environment.ts';
import type { ListenFlags } from './flags.ts';
import { installation } from './installation.ts';
import { runUntilStopped, type Lifetime } from './lifetime.ts';
import { log, logAsJson, logsAsJson } from './log.ts';
import { openStore } from './open-store.ts';

export function runApi(flags: ListenFlags): Promise<void> {
  return logAsJson('api', async () => {
    const servers = readServers();
    const environment = readEnvironment();
    const settings = readApiSettings(undefined);
    await checkCanListen(flags.host, flags.port);
    await runUntilStopped(async (lifetime) => {
      const store = await openStore(servers, environment, lifetime);
      const { serve } = await openApi(store, environment, settings, flags, lifetime);
      await serve();
    });
  });
}

/** Builds the API. `serve` then listens, and prints where to sign in. */
export async function openApi(
  store: Store,
  { roots, outbound, watches, observeEveryMs }: Environment,
  { adminToken: givenToken, ...settings }: ApiSettings,
  { host, port, dataDir }: ListenFlags,
  lifetime: Lifetime,
): Promise<{ api: Api; serve: () => Promise<void> }> {
  const adminToken = givenToken ?? (await keptAdminToken(resolve(dataDir)));
  const { dashboardFolder, version } = installation;
  const api = await createApi({
    ...settings,
    store,
    roots,
    outbound,
    watches,
    observeEveryMs,
    adminToken,
    dashboardFolder,
    version,
    log,
  });
  lifetime.defer(() => api.close());

  const serve = async () => {
    const address = await api.listen(host, port);
    // The operator's own token stays out of the logs.
    const signIn = givenToken
      ? `Sign in at ${address}/ with the token in LAKETENDER_ADMIN_TOKEN`
      : `Sign in: ${address}/#token=${encodeURIComponent(adminToken)}`;
    if (logsAsJson()) log.info({ address }, `Listening on ${address}.`);
    if (logsAsJson() && givenToken) return;
    console.log(`\nLaketender is running. Ctrl-C stops it.\n  ${signIn}\n  API docs: ${address}/api/docs\n`);
  };
  return { api, serve };
}
