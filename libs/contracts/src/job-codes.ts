import { z } from 'zod';

/**
 * After one of these codes, the same job would end in the same way until someone changes the table, its
 * settings or the request.
 */
const LASTING_CODES = ['refused', 'unsupported', 'held', 'damaged', 'not-a-table'] as const;

export const jobCodeSchema = z.enum([
  'nothing-to-do',
  'table-busy',
  'not-allowed',
  'cancelled',
  ...LASTING_CODES,
  'rows-differ',
  'storage',
  'lock',
  'timeout',
  'worker-lost',
  'error',
]);
export type JobCode = z.infer<typeof jobCodeSchema>;

export function isLastingCode(code: string | null | undefined): boolean {
  return LASTING_CODES.some((each) => each === code);
}
