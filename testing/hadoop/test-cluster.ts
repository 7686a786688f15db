import { openWritableStorage } from '@laketender/storage/open-storage';
import { inject } from 'vitest';
import type { TestStore } from '../storage/test-store.ts';
import { newHdfsLocation, type HadoopAddress } from './hadoop.ts';

/** The suite's cluster, whose first name node stays the active one. From now on this process reaches it as `hdfs://lake`. */
export function sharedCluster(): TestStore & HadoopAddress {
  const address: HadoopAddress = inject('hadoop');
  Object.assign(process.env, address.variables);
  return {
    ...address,
    port: address.httpPorts[0],
    lock: { provider: 'filesystem' },
    newLocation: newHdfsLocation,
    openVia: (port, location) => openWritableStorage(location, { nameNodes: `http://127.0.0.1:${port}` }),
    takesEffect: ({ url }) => url.includes('op=RENAME') && url.includes('/.temp/'),
  };
}
