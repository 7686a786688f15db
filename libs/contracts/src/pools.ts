import { z } from 'zod';

export const workerSchema = z
  .object({
    id: z.uuid(),
    pool: z.string(),
    host: z.string(),
    pid: z.int(),
    concurrency: z.int(),
    memoryBytes: z.number().nullable().describe('For each job. Null is the default.'),
    engine: z.string().describe('For jobs that leave the choice to it.'),
    timeLimitSeconds: z.int(),
    querySlots: z.int().describe('How many queries it runs at once.'),
    running: z.int(),
    load: z.number().describe("The machine's load average, for each of its cores."),
    freeMemoryBytes: z.number(),
    draining: z.boolean().describe('It finishes its jobs, and takes no more.'),
    startedAt: z.iso.datetime(),
    seenAt: z.iso.datetime(),
  })
  .meta({ id: 'Worker' });
export type Worker = z.infer<typeof workerSchema>;

export const workerChangeSchema = z.strictObject({ draining: z.boolean() });
export type WorkerChange = z.infer<typeof workerChangeSchema>;

export const poolSchema = z
  .object({
    name: z.string(),
    tables: z.int(),
    slots: z.int().describe('How many jobs its workers can run at once.'),
    running: z.int(),
    queued: z.int(),
    inLine: z.int().describe('Tables with due work that has no job yet.'),
    oldestQueuedAt: z.iso.datetime().nullable(),
    meanWaitMs: z
      .number()
      .nullable()
      .describe('From queued to started, of the jobs that ended in the last hour.'),
    workers: z.array(workerSchema),
  })
  .meta({ id: 'Pool' });
export type Pool = z.infer<typeof poolSchema>;
