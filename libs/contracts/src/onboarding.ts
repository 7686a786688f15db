import { z } from 'zod';
import { plannerSchema } from './settings.ts';
import { writerEngineSchema as engine, writerProfileSchema } from './writers.ts';

export const writerSettingsQuerySchema = z.object({
  planner: plannerSchema
    .optional()
    .describe("Who plans compactions. By default, as the table's settings and its writer profile say."),
  engine: engine.optional().describe("By default, that of the table's writer profile."),
});
export type WriterSettingsQuery = z.infer<typeof writerSettingsQuerySchema>;

export const writerSettingsSchema = z.object({
  planner: plannerSchema,
  engine,
  writer: writerProfileSchema.describe('The profile from which these settings follow.'),
  settings: z.record(z.string(), z.string()),
  flags: z.array(z.string()).describe("Hudi Streamer's flags, which go with the settings."),
  text: z
    .string()
    .describe('To paste: properties for Spark, flags for Streamer, and table options for Flink.'),
  alterTable: z.string().describe('To run in a Spark SQL session before an ALTER TABLE.'),
  notes: z.array(z.string()),
});
export type WriterSettings = z.infer<typeof writerSettingsSchema>;

export const pastedSettingsSchema = z.strictObject({
  text: z
    .string()
    .min(1)
    .max(256 * 1024)
    .describe('Properties, `key value` lines, JSON, command-line flags or SQL options. It is not stored.'),
  engine: engine.optional().describe("By default, the engine whose names the text has, or else the table's."),
});
export type PastedSettings = z.infer<typeof pastedSettingsSchema>;

const settingProblemSchema = z.object({
  severity: z.enum(['error', 'warning']).describe('With an error, writer and services can harm each other.'),
  setting: z.string(),
  found: z.string().nullable(),
  summary: z.string(),
  fix: z.string(),
});
export type SettingProblem = z.infer<typeof settingProblemSchema>;

export const settingsCheckSchema = z.object({
  engine,
  safe: z.boolean().describe('There is no error.'),
  recognised: z.int().describe("How many of Hudi's settings the text holds."),
  problems: z.array(settingProblemSchema),
});
export type SettingsCheck = z.infer<typeof settingsCheckSchema>;
