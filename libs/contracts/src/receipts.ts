import { z } from 'zod';

const footprintSchema = z.object({ files: z.int(), bytes: z.number() });
export type Footprint = z.infer<typeof footprintSchema>;

const rewrite = { rows: z.number(), before: footprintSchema, after: footprintSchema };
const cost = { wallMs: z.number(), cpuMs: z.number() };

export const planReceiptSchema = z.object({
  instant: z.string(),
  plannedBy: z.enum(['laketender', 'writer']),
  rolledBackAttempt: z.boolean(),
  checksum: z.string(),
  ...rewrite,
  ...cost,
  fileGroups: z.array(
    z.object({
      partition: z.string(),
      fileId: z.string(),
      baseFile: z.string(),
      checksum: z.string(),
      inserts: z.number(),
      updates: z.number(),
      deletes: z.number(),
      ...rewrite,
    }),
  ),
});
export type PlanReceipt = z.infer<typeof planReceiptSchema>;

/** What a job did: the totals, and each plan that it committed. */
export const jobReceiptSchema = z
  .object({
    engine: z.literal('native'),
    verified: z.boolean().describe('The output was read back and matched the merged input.'),
    ...rewrite,
    ...cost,
    plans: z.array(planReceiptSchema),
  })
  .meta({ id: 'Receipt' });
export type JobReceipt = z.infer<typeof jobReceiptSchema>;
