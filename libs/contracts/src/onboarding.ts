import { z } from 'zod';
import { writerEngineSchema as engine } from './writers.ts';

export const writerSettingsQuerySchema = z.object({
  planner: z
    .enum(['laketender', 'writer'])
    .optional()
    .describe("Who plans compactions. By default, as the table's settings say."),
  engine: engine.optional().describe('By default, the one that was declared.'),
});
export type WriterSettingsQuery = z.infer<typeof writerSettingsQuerySchema>;

export const writerSettingsSchema = z.object({
  planner: z.enum(['laketender', 'writer']),
  engine,
  settings: z.record(z.string(), z.string()),
  text: z.string().describe('To paste: a properties file for Spark, and table options for Flink.'),
  notes: z.array(z.string()),
});
export type WriterSettings = z.infer<typeof writerSettingsSchema>;

export const pastedSettingsSchema = z.strictObject({
  text: z
    .string()
    .min(1)
    .max(256 * 1024)
    .describe('Properties, `key value` lines, JSON, command-line flags or SQL options. It is not stored.'),
});
export type PastedSettings = z.infer<typeof pastedSettingsSchema>;

export const settingProblemSchema = z.object({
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
