import { resolve } from 'node:path';
import { createApi, type Api } from '@laketender/api/api';
import { checkCanListen } from '@laketender/api/http/listening';
import type { SecurityOptions } from '@laketender/api/security-options';
import type { Store } from '@laketender/store/store';
import { keptAdminToken } from './data-folder.ts';
import { readEnvironment, serverUrls, type Environment } from './environment.ts';
import type { ListenFlags } from './flags.ts';
import { retentionOptions } from './fleet.ts';
import { installation } from './installation.ts';
import { runUntilStopped, type Lifetime } from './lifetime.ts';
import { log, logAsJson, logsAsJson } from './log.ts';
import { openStore } from './open-store.ts';
import { takeSecretKeys } from './secret-key.ts';
import { readSecuritySettings } from './security-settings.ts';

export function runApi(flags: ListenFlags): Promise<void> {
  return logAsJson('api', async () => {
    const storeOptions = { ...serverUrls(), secretKeys: takeSecretKeys() };
    const settings = { ...readEnvironment(), security: readSecuritySettings() };
    await checkCanListen(flags.host, flags.port);
    await runUntilStopped(async (lifetime) => {
      const { serve } = await openApi(await openStore(storeOptions, lifetime), settings, flags, lifetime);
      await serve();
    });
  });
}

/** Builds the API. `serve` then listens, and prints where to sign in. */
export async function openApi(
  store: Store,
  {
    roots,
    outbound,
    security,
    watches,
    observeEveryMs,
    projectionsFolder,
  }: Environment & { security: SecurityOptions },
  { host, port, dataDir }: ListenFlags,
  lifetime: Lifetime,
): Promise<{ api: Api; serve: () => Promise<void> }> {
  const givenToken = process.env.LAKETENDER_ADMIN_TOKEN?.trim();
  const adminToken = givenToken || (await keptAdminToken(resolve(dataDir)));
  const { dashboardFolder, version } = installation;
  const api = await createApi({
    store,
    roots,
    outbound,
    security,
    adminToken,
    watches,
    observeEveryMs,
    projectionsFolder,
    retention: retentionOptions(),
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
