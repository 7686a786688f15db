import { line } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { findingSchema } from './decisions.ts';
import { pageQuerySchema } from './paging.ts';
import { ownerSchema } from './tables.ts';
import { teamsSchema } from './tokens.ts';

export const eventTypeSchema = z.enum([
  'job.queued',
  'job.running',
  'job.succeeded',
  'job.skipped',
  'job.failed',
  'job.cancelled',
  'table.changed',
  'table.upgraded',
  'alert.opened',
  'alert.resolved',
]);

export const eventSchema = z
  .object({
    id: z.string().describe('Digits, which grow.'),
    type: eventTypeSchema,
    at: z.iso.datetime(),
    table: z.object({ id: z.uuid(), name: z.string() }),
    owner: z.string().nullable().default(null).describe("The table's team at that time."),
    subject: z.uuid().describe('The id of the job, the table or the alert.'),
    summary: z.string(),
  })
  .meta({ id: 'Event' });
export type Event = z.infer<typeof eventSchema>;

export const eventIdSchema = z.string().regex(/^\d{1,18}$/, "must be an event's id");

export const eventQuerySchema = z.object({
  cursor: z
    .union([eventIdSchema, z.literal('')])
    .optional()
    .describe('The id of the last event seen. Without one, a stream begins now.'),
  table: z.uuid().optional(),
  owner: ownerSchema.optional(),
  limit: pageQuerySchema.shape.limit,
});
export type EventQuery = z.infer<typeof eventQuerySchema>;

export const alertSchema = z
  .object({
    id: z.uuid(),
    table: z.object({ id: z.uuid(), name: z.string() }),
    owner: z.string().nullable(),
    finding: findingSchema,
    openedAt: z.iso.datetime(),
    resolvedAt: z.iso.datetime().nullable(),
  })
  .meta({ id: 'Alert' });
export type Alert = z.infer<typeof alertSchema>;

export const alertQuerySchema = pageQuerySchema.extend({
  state: z.enum(['open', 'resolved']).optional(),
  table: z.uuid().optional(),
  owner: ownerSchema.optional(),
});
export type AlertQuery = z.infer<typeof alertQuerySchema>;

export const webhookSettingsSchema = z.strictObject({
  url: line(2048)
    .optional()
    .describe('It is never given back. Leave it out to keep that of an existing webhook.'),
  format: z.enum(['json', 'slack']).default('json'),
  events: z
    .array(eventTypeSchema)
    .min(1)
    .max(eventTypeSchema.options.length)
    .default(['alert.opened', 'alert.resolved']),
  teams: teamsSchema.min(1).optional().describe("Only the events of these teams' tables. Without it, all."),
});
export type WebhookSettings = z.infer<typeof webhookSettingsSchema>;

export const webhookSchema = z
  .object({
    name: z.string(),
    host: z.string(),
    format: z.enum(['json', 'slack']),
    events: z.array(eventTypeSchema),
    teams: z.array(z.string()).optional(),
    secret: z.string().optional().describe('What signs its calls. It is given once, as the webhook is made.'),
  })
  .meta({ id: 'Webhook' });
export type Webhook = z.infer<typeof webhookSchema>;

export const deliverySchema = z.object({
  id: z.uuid(),
  summary: z.string(),
  state: z.enum(['pending', 'delivered', 'failed']),
  attempts: z.int(),
  error: z.string().nullable(),
  createdAt: z.iso.datetime(),
  nextAttemptAt: z.iso.datetime().nullable(),
});
export type Delivery = z.infer<typeof deliverySchema>;
