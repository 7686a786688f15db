import { RefusedError } from '@laketender/common/errors';
import type { HudiOptions } from './guards.ts';
import { hudiKeyOf } from './submission.ts';

/** Families of settings that redefine the table or its indexes, and so cannot be overruled one by one. */
const FORBIDDEN =
  /^hoodie\.(base\.path|table\.(?!services?\.)|metadata\.index\.(drop|name|type|(secondary|expression)\.(?!enable|parallelism)))/;

/**
 * Adds the user's Hudi settings to the required ones, `ours`. A setting that contradicts a required one is
 * refused, rather than silently dropped.
 */
export function withUserOptions(ours: HudiOptions, conf: Record<string, string>): HudiOptions {
  const chosen: HudiOptions = {};
  for (const [given, value] of Object.entries(conf)) {
    const key = hudiKeyOf(given);
    if (key === undefined) continue;
    const required = ours[key];
    if (required === undefined) refuseForbidden([key], 'Leave it out.');
    else if (required.toLowerCase() !== value.trim().toLowerCase()) {
      throw new RefusedError(
        `The setting ${given} cannot be changed: for this table and service, the Spark engine needs it to be ` +
          `${required}. Leave it out.`,
      );
    }
    chosen[key] = value;
  }
  return { ...chosen, ...ours };
}

export function refuseForbidden(keys: string[], remedy: string): void {
  const key = keys.find((each) => FORBIDDEN.test(each));
  if (key !== undefined) {
    throw new RefusedError(
      `The setting ${key} could change the table's definition or its indexes. ${remedy}`,
    );
  }
}
