import { z } from 'zod';
import { findingSchema } from './decisions.ts';
import { DOCTOR_RULES, type DoctorRule } from './doctor-rules.ts';
import { writerSchema } from './writers.ts';

const doctorRuleSchema = z.enum(DOCTOR_RULES);

/** Tells the doctor's rules from the scheduler's, which has findings of its own. */
export function isDoctorRule(rule: string): rule is DoctorRule {
  return doctorRuleSchema.safeParse(rule).success;
}

/** What the service knows about a table that the table's files do not show. */
export const circumstancesSchema = z.object({
  declaredAt: z.number(),
  timezone: z.string().optional(),
  writer: writerSchema.optional(),
  keepCommits: z.number().optional(),
  keepHours: z.number().optional(),
  keepMax: z.number().optional(),
  longestQueryHours: z.number().optional(),
  targetFileBytes: z.number(),
  checkpoints: z.array(z.object({ name: z.string(), instant: z.string() })),
  savedProperties: z.string().optional(),
  propertiesGraceMs: z.number(),
  hasMasks: z.boolean().optional(),
});
export type Circumstances = z.infer<typeof circumstancesSchema>;

const unchecked = z
  .array(z.object({ rule: z.string(), reason: z.string() }))
  .describe('The rules that some other fault kept from running. Their earlier findings stand.');

/** What one full check has found correct, so that the next need not read it again. */
export const settledSchema = z.object({
  counted: z.array(z.string()),
  unique: z.array(z.string()).optional(),
  wholeBeforeMs: z.number().optional(),
});

export const diagnosisSchema = z.object({
  findings: z.array(findingSchema),
  unchecked,
  settled: settledSchema,
});
export type Diagnosis = z.infer<typeof diagnosisSchema>;

export const examinationSchema = z
  .object({
    score: z.int().describe('From 100, with no finding, down to 0.'),
    findings: z.array(findingSchema).describe('The worst first.'),
    examinedAt: z.iso.datetime().nullable().describe('When the rules that need only the timeline last ran.'),
    checkup: z
      .object({
        at: z.iso.datetime().nullable().describe('When the last one began.'),
        isDue: z
          .boolean()
          .describe("One is under way, or was requested and waits for a worker of the table's pool."),
        error: z.string().nullable().describe('Why the last one failed, if it did.'),
        unchecked,
      })
      .describe('A full check runs the rules that list storage or read rows.'),
  })
  .meta({ id: 'Examination' });
export type Examination = z.infer<typeof examinationSchema>;
