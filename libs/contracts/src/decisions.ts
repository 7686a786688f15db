import { line } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { scheduledServiceSchema } from './facts.ts';
import { pageQuerySchema } from './paging.ts';

const measureSchema = z.object({
  name: z.string(),
  unit: z.enum(['count', 'bytes', 'minutes', 'percent']),
  value: z.number(),
  limit: z.number().nullable().describe('The value at which the service falls due.'),
});
export type Measure = z.infer<typeof measureSchema>;

const estimateSchema = z.object({
  files: z.int(),
  bytes: z.number().describe('To be read, or deleted.'),
  ms: z.number().describe("Corrected by how long this table's earlier jobs took."),
});
export type Estimate = z.infer<typeof estimateSchema>;

const holderSchema = z.enum([
  'pending-write',
  'pending-plan',
  'savepoint',
  'consumer',
  'writer-plan',
  'writer-state',
]);
export type Holder = z.infer<typeof holderSchema>;

export const decisionSchema = z
  .object({
    service: scheduledServiceSchema,
    state: z
      .enum(['running', 'due', 'waiting', 'not-needed', 'off'])
      .describe('`due` waits only for a worker. `waiting` is needed, and held back by something else.'),
    reason: z.string(),
    heldBy: holderSchema
      .nullable()
      .describe(
        'What in the table, or among its writers and readers, leaves a needed service nothing to do.',
      ),
    next: z.string().nullable().describe('What will trigger it.'),
    nextAt: z.iso.datetime().nullable().describe('When, if time alone will.'),
    measures: z.array(measureSchema),
    estimate: estimateSchema.nullable(),
    dueSince: z.iso.datetime().nullable(),
    missesObjective: z.boolean(),
  })
  .meta({ id: 'Decision' });
export type Decision = z.infer<typeof decisionSchema>;

export const pastDecisionSchema = z.object({
  id: z.uuid(),
  service: scheduledServiceSchema,
  state: decisionSchema.shape.state,
  reason: z.string(),
  decidedAt: z.iso.datetime(),
});
export type PastDecision = z.infer<typeof pastDecisionSchema>;

export const findingSchema = z
  .object({
    rule: z.string(),
    service: scheduledServiceSchema.optional(),
    severity: z.enum(['critical', 'high', 'medium', 'information']),
    summary: z.string(),
    evidence: z.string(),
    cause: z.string().optional().describe("Of the doctor's findings."),
    remedy: z.string(),
    repairable: z.boolean().optional().describe('A `repair` job with this rule can carry the remedy out.'),
  })
  .meta({ id: 'Finding' });
export type Finding = z.infer<typeof findingSchema>;

/**
 * From best to worst. `observed` means that nothing runs automatically on the table, and nothing is wrong.
 */
export const HEALTHS = ['healthy', 'observed', 'warning', 'critical'] as const;
export const healthSchema = z.enum(HEALTHS);
export type Health = z.infer<typeof healthSchema>;

export const upcomingQuerySchema = z.object({
  pool: line(40).optional(),
  limit: pageQuerySchema.shape.limit,
});
export type UpcomingQuery = z.infer<typeof upcomingQuerySchema>;

export const upcomingSchema = z.object({
  table: z.object({ id: z.uuid(), name: z.string() }),
  pool: z.string(),
  service: z.string(),
  reason: z.string(),
});
export type Upcoming = z.infer<typeof upcomingSchema>;
