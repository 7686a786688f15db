import { line } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { DERIVED_KINDS } from './derived.ts';

export const consumerNameSchema = line(200);

export const checkpointSchema = z.strictObject({
  instant: z
    .string()
    .regex(/^(\d{14}|\d{17})$/, 'must be an instant time of 17 digits, as a string')
    .describe('The last instant that the consumer has read.'),
  expiresInHours: z.number().positive().max(8784).default(168),
});
export type Checkpoint = z.infer<typeof checkpointSchema>;

export const consumerSchema = z
  .object({
    name: z.string(),
    instant: z.string(),
    expiresAt: z.iso.datetime(),
    expired: z.boolean().describe('An expired checkpoint holds nothing back.'),
    problem: z
      .string()
      .nullable()
      .describe(
        'Why the consumer cannot go on from its checkpoint, as after a restore. It must then start over.',
      ),
    updatedAt: z.iso.datetime(),
    derived: z
      .object({ kind: z.enum(DERIVED_KINDS), id: z.uuid(), name: z.string() })
      .nullable()
      .describe('The step or projection whose checkpoint it is.'),
  })
  .meta({ id: 'Consumer' });
export type Consumer = z.infer<typeof consumerSchema>;
