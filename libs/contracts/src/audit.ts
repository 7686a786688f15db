import { line } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { pageQuerySchema } from './paging.ts';
import { timeSchema } from './time.ts';
import { roleSchema } from './tokens.ts';

export const auditOutcomeSchema = z
  .enum(['succeeded', 'denied', 'failed', 'unknown'])
  .describe('`unknown` while a request is served, and for good if its server died before it answered.');
export type AuditOutcome = z.infer<typeof auditOutcomeSchema>;

const actorSchema = z.object({
  kind: z.enum(['token', 'session', 'system', 'anonymous']),
  name: z.string().nullable(),
  id: z.string().nullable().describe("A token's id, or a person's subject at the identity provider."),
  role: roleSchema.nullable(),
});
export type Actor = z.infer<typeof actorSchema>;

export const auditEntrySchema = z
  .object({
    id: z.uuid(),
    at: z.iso.datetime(),
    actor: actorSchema,
    action: z.string().describe('The route, such as `PATCH /tables/{id}`, or what the system did.'),
    target: z
      .string()
      .nullable()
      .describe("The id or name in the route's path, or else that of what it made."),
    path: z.string().nullable().describe('The path that was called.'),
    resultId: z.string().nullable().describe('The id in the answer, such as that of a new job.'),
    outcome: auditOutcomeSchema,
    status: z.int().nullable(),
    detail: z.string().nullable().describe('Why it was denied or failed.'),
    query: z.unknown().describe('With secrets removed.'),
    body: z.unknown().describe('With secrets removed.'),
    address: z.string().nullable(),
    requestId: z.string().nullable(),
  })
  .meta({ id: 'AuditEntry' });
export type AuditEntry = z.infer<typeof auditEntrySchema>;

export const auditQuerySchema = pageQuerySchema.extend({
  actor: line(200).optional().describe('The name of a token, a person or a part of the system.'),
  action: line(200).optional().describe('Part of an action, in any case.'),
  target: line(200).optional(),
  outcome: auditOutcomeSchema.optional(),
  since: timeSchema.optional(),
  until: timeSchema.optional(),
});
export type AuditQuery = z.infer<typeof auditQuerySchema>;
