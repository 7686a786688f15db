import { z } from 'zod';
import type { LockProvider } from '../../provider.ts';

const schema = z.strictObject({ provider: z.literal('none') });

/** The declaration that nothing else writes to the table. */
export const noLock: LockProvider<typeof schema> = {
  name: 'none',
  schema,
  url: null,
  form: {
    label: 'No other writer',
    option: 'None: nothing else writes here',
    hint: 'Only if no other process writes to this table while a job runs. If one does, rows can be lost.',
    fields: [],
  },
  file: null,
  writers: null,
  serversOf: () => [],
  load: () => import('#node/providers/none/open'),
};
