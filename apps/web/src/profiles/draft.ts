import { useState } from 'react';
import type { z } from 'zod';
import { FIELDS } from './fields.ts';

export interface Draft<T> {
  value: T;
  /** The saved value at the time of the first edit. */
  base: T;
  isDirty: boolean;
  /** A React key for the inputs. It changes when they must be remounted with new values. */
  key: string;
  change: (part: Partial<T>) => void;
  discard: () => void;
}

/**
 * Holds a form's unsaved edits. The draft follows `saved` only until the first edit, so that a refetch never
 * discards what the user has typed.
 */
export function useDraft<T extends object>(saved: T): Draft<T> {
  const [edit, setEdit] = useState<{ base: T; value: T }>();
  const [discarded, setDiscarded] = useState(0);
  const { base, value } = edit ?? { base: saved, value: saved };
  return {
    value,
    base,
    isDirty: JSON.stringify(value) !== JSON.stringify(base),
    key: `${discarded} ${JSON.stringify(base)}`,
    change: (part) => setEdit({ base, value: { ...value, ...part } }),
    discard: () => {
      setEdit(undefined);
      setDiscarded((count) => count + 1);
    },
  };
}

/**
 * Validates a value against a schema of the API. Returns the error messages by the setting's key or, for an
 * error outside the settings, by the name of the top-level field.
 */
export function problemsIn(schema: z.ZodType, value: unknown): Map<string, string> {
  const issues = schema.safeParse(value).error?.issues ?? [];
  return new Map(
    issues.map(({ path, message }) => [
      FIELDS.find(({ key }) => key === path.slice(1, 3).join('.'))?.key ?? String(path[0]),
      message,
    ]),
  );
}
