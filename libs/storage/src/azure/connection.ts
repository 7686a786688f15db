import type { ContainerClient, UserDelegationKey } from '@azure/storage-blob';
import { checkResolved } from '@laketender/common/address-guard';
import { HOUR, MINUTE } from '@laketender/common/durations';
import { oncePerSettings, type StorageSettings } from '../settings.ts';
import { StoreClock } from '../store-clock.ts';
import type { AzureContainer } from './url.ts';

export interface Connection {
  container: ContainerClient;
  clock: StoreClock;
  /** Returns a client whose writes and deletes the store refuses from `expiresAt` on, and ends after `timeoutSeconds`. */
  expiring(expiresAt: number, timeoutSeconds: number): Promise<ContainerClient>;
}

const OPTIONS = {
  retryOptions: { maxTries: 6, retryDelayInMs: 100, maxRetryDelayInMs: 2000, tryTimeoutInMs: 60_000 },
};

const connectionsOf = oncePerSettings(() => new Map<string, Promise<Connection>>());

/** Returns one client for all tables that have the same container and settings. The SDK is loaded on first use. */
export function connect(address: AzureContainer, settings: StorageSettings): Promise<Connection> {
  const connections = connectionsOf(settings);
  if (!connections.has(address.url)) connections.set(address.url, openConnection(address, settings));
  return connections.get(address.url)!;
}

async function openConnection(address: AzureContainer, settings: StorageSettings): Promise<Connection> {
  const sdk = await import('@azure/storage-blob');
  const { accountKey, endpoint = address.endpoint } = settings;
  if (settings.endpoint) await checkResolved(new URL(endpoint).hostname);
  const sharedKey = accountKey ? new sdk.StorageSharedKeyCredential(address.account, accountKey) : undefined;
  const service = new sdk.BlobServiceClient(endpoint, sharedKey ?? (await identityOf(settings)), OPTIONS);
  const container = service.getContainerClient(address.container);
  let delegation: UserDelegationKey | undefined;
  const delegationKeyUntil = async (time: number): Promise<UserDelegationKey> => {
    if (!delegation || delegation.signedExpiresOn.getTime() < time)
      delegation = await service.getUserDelegationKey(new Date(time - 5 * MINUTE), new Date(time + HOUR));
    return delegation;
  };
  return {
    container,
    clock: new StoreClock(),
    async expiring(expiresAt, timeoutSeconds) {
      const permissions = sdk.ContainerSASPermissions.parse('cwd');
      const grant = { containerName: address.container, permissions, expiresOn: new Date(expiresAt) };
      const signature = sharedKey
        ? sdk.generateBlobSASQueryParameters(grant, sharedKey)
        : sdk.generateBlobSASQueryParameters(grant, await delegationKeyUntil(expiresAt), address.account);
      return new sdk.ContainerClient(
        `${container.url}?${signature.toString()}&timeout=${timeoutSeconds}`,
        undefined,
        OPTIONS,
      );
    },
  };
}

async function identityOf({ tenantId, clientId, clientSecret }: StorageSettings) {
  const { ClientSecretCredential, DefaultAzureCredential } = await import('@azure/identity');
  return tenantId && clientId && clientSecret
    ? new ClientSecretCredential(tenantId, clientId, clientSecret)
    : new DefaultAzureCredential();
}
