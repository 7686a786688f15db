import { line } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { sqlSchema } from './sql.ts';
import { columnNameSchema as column } from './views.ts';

const value = z.union([line(1000, 0), z.number(), z.boolean()]);

const checkRuleSchema = z.discriminatedUnion('kind', [
  z.strictObject({ kind: z.literal('notNull'), column }),
  z.strictObject({
    kind: z.literal('unique'),
    columns: z
      .array(column)
      .min(1)
      .max(100)
      .optional()
      .describe('By default, the record key within its partition.'),
  }),
  z
    .strictObject({ kind: z.literal('range'), column, min: value.optional(), max: value.optional() })
    .refine(({ min, max }) => min !== undefined || max !== undefined, 'needs a min or a max'),
  z.strictObject({ kind: z.literal('acceptedValues'), column, values: z.array(value).min(1).max(1000) }),
  z.strictObject({ kind: z.literal('rowCountDrift'), maxPercent: z.number().min(0).max(1_000_000) }),
  z.strictObject({
    kind: z.literal('freshness'),
    maxMinutes: z.number().positive().max(10_000_000),
    column: column.optional().describe('Of timestamps or dates. By default, the last write counts.'),
  }),
  z.strictObject({
    kind: z.literal('sql'),
    sql: sqlSchema(20_000).describe('A query for the rows that are wrong.'),
  }),
]);
export type CheckRule = z.infer<typeof checkRuleSchema>;

export const checkSettingsSchema = z.strictObject({
  rule: checkRuleSchema,
  afterCommits: z.boolean().default(true),
  everyMinutes: z.int().min(1).max(100_000).nullable().default(null),
  gates: z.boolean().default(true).describe("Its failure closes the table's gate."),
});
export type CheckSettings = z.infer<typeof checkSettingsSchema>;

export const checkRunSchema = z
  .object({
    id: z.uuid(),
    check: z.string(),
    at: z.iso.datetime(),
    trigger: z.enum(['commit', 'schedule', 'request', 'gate']),
    instant: z.string().nullable().describe("The table's last write as it began."),
    state: z.enum(['passed', 'failed', 'error']),
    value: z.number().nullable().describe('The wrong rows, the row count or the age in minutes.'),
    summary: z.string(),
    detail: z
      .string()
      .nullable()
      .describe(
        "Why it could not run, or what it found behind masks or in other teams' tables. Only those who see what its author does are told.",
      ),
  })
  .meta({ id: 'CheckRun' });
export type CheckRun = z.infer<typeof checkRunSchema>;

export const checkSchema = z
  .object({
    name: z.string(),
    ...checkSettingsSchema.shape,
    seesMaskedValues: z.boolean(),
    lastRun: checkRunSchema.nullable(),
  })
  .meta({ id: 'Check' });
export type Check = z.infer<typeof checkSchema>;

export const gateSchema = z.object({ passed: z.literal(true), runs: z.array(checkRunSchema) });
export type Gate = z.infer<typeof gateSchema>;
