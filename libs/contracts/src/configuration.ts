import { z } from 'zod';
import { discoverySettingsSchema } from './discoveries.ts';
import { webhookSettingsSchema } from './events.ts';
import { profileContentSchema } from './profiles.ts';
import { newTableSchema } from './tables.ts';
import { slugSchema } from './text.ts';

/** All that operators have configured, except secrets. A section that is left out stays as it is. */
export const configurationSchema = z
  .strictObject({
    profiles: z.record(slugSchema, profileContentSchema),
    tables: z.array(newTableSchema),
    discoveries: z.record(slugSchema, discoverySettingsSchema),
    webhooks: z.record(slugSchema, webhookSettingsSchema),
  })
  .partial();
export type Configuration = z.infer<typeof configurationSchema>;

const flag = (description: string) => z.enum(['true', 'false']).default('false').describe(description);

export const applyQuerySchema = z.object({
  dryRun: flag('Only list the changes.'),
  prune: flag(
    'Also remove what a section of the document does not name. Tables are unregistered, and their files stay.',
  ),
});
export type ApplyQuery = z.infer<typeof applyQuerySchema>;

const configurationChangeSchema = z.object({
  kind: z.enum(['profile', 'table', 'discovery', 'webhook']),
  name: z.string(),
  action: z.enum(['create', 'update', 'delete']),
  secret: z.string().optional().describe("A new webhook's, given once."),
});
export type ConfigurationChange = z.infer<typeof configurationChangeSchema>;

export const appliedSchema = z.object({ changes: z.array(configurationChangeSchema) });
export type Applied = z.infer<typeof appliedSchema>;
