import type { Applied } from '@laketender/contracts/configuration';
import { call } from './core/client.ts';

export const YAML = 'application/yaml';

export function exportConfiguration(): Promise<string> {
  return call('get', '/configuration', {}, { parseAs: 'text' });
}

export function applyConfiguration(
  yaml: string,
  { dryRun, prune }: { dryRun: boolean; prune: boolean },
): Promise<Applied> {
  // The generated types declare the body as an object, so the YAML is passed through `bodySerializer`.
  return call(
    'put',
    '/configuration',
    { query: { dryRun: `${dryRun}`, prune: `${prune}` }, body: {} },
    { headers: { 'content-type': YAML }, bodySerializer: () => yaml },
  );
}
