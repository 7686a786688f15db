import { useState } from 'react';
import type { z } from 'zod';
import { FIELDS } from './fields.ts';

export interface Draft<T> {
  value: T;
  /** What was saved when the editing began. */
  base: T;
  isDirty: boolean;
  /** Changes when the fields must be filled anew. */
  key: string;
  change: (part: Partial<T>) => void;
  discard: () => void;
}

/** Follows what is saved until the first edit, so that a refresh never takes away what was typed. */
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

/** Why the contract refuses a value: by the key of a setting, or else by the name of the part. */
export function problemsIn(schema: z.ZodType, value: unknown): Map<string, string> {
  const issues = schema.safeParse(value).error?.issues ?? [];
  return new Map(
    issues.map(({ path, message }) => [
      FIELDS.find(({ key }) => key === path.slice(1, 3).join('.'))?.key ?? String(path[0]),
      message,
    ]),
  );
}
