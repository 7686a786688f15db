import { line } from '@laketender/common/text-schemas';
import { z } from 'zod';
import {
  HUDI_RELEASE,
  INDEX_TYPES,
  WRITER_ENGINES,
  WRITER_JOBS,
  type WriterProfile,
  type WriterSigns,
} from './writer-profile.ts';

export const writerEngineSchema = z.enum(WRITER_ENGINES);

/**
 * What the operator declares about the table's writers. Only new values of `engine` and `index` are checked,
 * since stored values may be free text.
 */
export const writerSchema = z.strictObject({
  engine: line(40)
    .optional()
    .describe(`One of ${WRITER_ENGINES.join(', ')}. By default, what storage shows.`),
  release: z
    .string()
    .regex(HUDI_RELEASE, 'must be a release of Hudi, such as "1.0.2"')
    .optional()
    .describe("The writers' release of Hudi, such as 1.0.2."),
  job: z.enum(WRITER_JOBS).optional().describe('By default, what the latest commits show.'),
  nonBlocking: z.boolean().optional().describe('The writers use non-blocking concurrency control.'),
  timezone: line(64).optional().describe('Of a LOCAL timeline: a name such as Europe/Paris, or an offset.'),
  index: line(64).optional().describe("The writers' hoodie.index.type."),
  confirmed: z
    .boolean()
    .optional()
    .describe('The writers have our settings, so scheduled services need no other evidence of it.'),
});
export type Writer = z.infer<typeof writerSchema>;

/**
 * Evidence that the writers have Laketender's settings, other than `writer.confirmed` and the lock `none`.
 */
export const writerEvidenceSchema = z
  .enum(['heartbeat', 'check', 'created', 'served-before'])
  .describe(
    'A write with a heartbeat was seen, a check passed, we created the table, or it was served before evidence was asked for.',
  );
export type WriterEvidence = z.infer<typeof writerEvidenceSchema>;

export const writerSignsSchema = z.object({
  engine: writerEngineSchema.nullable(),
  hasBuckets: z.boolean(),
  isNonBlocking: z.boolean(),
  onlyAppends: z.boolean(),
  isBackToBack: z.boolean(),
  streamIds: z.array(z.string()).default([]),
}) satisfies z.ZodType<WriterSigns>;

export const writerProfileSchema = z.object({
  engine: writerEngineSchema,
  engineSource: z.enum(['declared', 'storage', 'default']),
  release: z.string().nullable(),
  job: z.enum(WRITER_JOBS),
  nonBlocking: z.boolean(),
  index: z.enum(INDEX_TYPES).nullable(),
  looksOnlyInBaseFiles: z.boolean().describe('The index misses a key that lives only in a log.'),
  keepsLocationsOutside: z.boolean().describe('The writers remember file groups outside the table.'),
  leavesGaps: z.boolean().describe('There are times at which no write is pending.'),
  timezone: z.string().nullable(),
}) satisfies z.ZodType<WriterProfile>;
