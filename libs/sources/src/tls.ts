import type { Tls } from '@laketender/contracts/ingestion-sources';

export function tlsOptionsOf(tls: Tls): { ca?: string; cert?: string; key?: string } | undefined {
  if (typeof tls === 'boolean') return tls ? {} : undefined;
  return { ca: tls.ca, cert: tls.cert, key: tls.privateKey };
}
