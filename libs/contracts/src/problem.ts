import { z } from 'zod';

const problemCodeSchema = z.enum([
  'invalid',
  'unauthenticated',
  'forbidden',
  'outside-roots',
  'host-not-allowed',
  'not-found',
  'conflict',
  'too-large',
  'not-a-table',
  'damaged',
  'storage',
  'refused',
  'too-many-requests',
  'error',
  'unavailable',
]);
export type ProblemCode = z.infer<typeof problemCodeSchema>;

/** An error answer, as RFC 9457 defines it. */
export const problemSchema = z
  .object({
    type: z.string(),
    title: z.string(),
    status: z.int(),
    code: problemCodeSchema.describe('For programs. The words of `detail` can change.'),
    detail: z.string(),
    instance: z.string(),
  })
  .meta({ id: 'Problem' });
export type Problem = z.infer<typeof problemSchema>;
