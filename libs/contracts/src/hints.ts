import { line } from '@laketender/common/text-schemas';
import { z } from 'zod';

/** The body of Hudi's commit callback. Its other fields are ignored, since only storage is trusted. */
export const hintSchema = z.object({ basePath: line(4096) });
export type Hint = z.infer<typeof hintSchema>;

export const hintAnswerSchema = z.object({
  registered: z.boolean().describe('Whether a table is registered there. If so, it is looked at now.'),
});
export type HintAnswer = z.infer<typeof hintAnswerSchema>;
