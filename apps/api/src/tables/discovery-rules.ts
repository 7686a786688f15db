import type { DiscoveryRule } from '@laketender/contracts/discoveries';
import type { TableChange } from '@laketender/contracts/tables';
import { engineNamed } from '@laketender/contracts/writer-profile';
import type { Writer } from '@laketender/contracts/writers';
import { minimatch } from 'minimatch';

/** Only `*`, `**`, `?` and `[…]` are special, since folders have names such as `{env}` and `!old`. */
const PLAIN_GLOB = { dot: true, nobrace: true, noext: true, nonegate: true, nocomment: true };

/**
 * Applies the discovery rules to a folder below the root. Returns whether its table is excluded, and the
 * table's settings.
 */
export function applyRules(
  rules: DiscoveryRule[],
  folder: string,
): { isExcluded: boolean; settings: TableChange } {
  let isExcluded = false;
  let settings: TableChange = {};
  for (const { match, exclude, tags = [], ...rest } of rules) {
    if (!minimatch(folder, match, PLAIN_GLOB)) continue;
    isExcluded = exclude ?? isExcluded;
    settings = { ...settings, ...rest, tags: [...new Set([...(settings.tags ?? []), ...tags])] };
  }
  if (settings.writer) settings.writer = withNamedEngine(settings.writer);
  return { isExcluded, settings };
}

/**
 * Normalizes the writer's engine. A stored rule can hold free text, such as `Flink 1.18`, but a new table
 * needs a known engine name.
 */
export function withNamedEngine(writer: Writer): Writer {
  const engine = engineNamed(writer.engine ?? '');
  return engine === null ? writer : { ...writer, engine };
}
