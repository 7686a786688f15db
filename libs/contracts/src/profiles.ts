import { line } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { decisionSchema } from './decisions.ts';
import { effectiveSettingSchema, overridesSchema, windowSchema } from './settings.ts';
import { slugSchema } from './text.ts';

/** The default profile of a table. It runs nothing automatically, and cannot be changed. */
export const OBSERVE = 'observe';

export const profileNameSchema = slugSchema;

export const switchesSchema = z
  .array(z.strictObject({ profile: profileNameSchema, window: windowSchema }))
  .max(10)
  .describe("The first whose window is open takes the place of the table's profile.");
export type Switches = z.infer<typeof switchesSchema>;

/** The settings by which a table is maintained. Each change is stored as a revision. */
export const tablePolicySchema = z.strictObject({
  profile: profileNameSchema,
  overrides: overridesSchema,
  switches: switchesSchema,
});
export type TablePolicy = z.infer<typeof tablePolicySchema>;

export const profileContentSchema = z.strictObject({
  description: z.union([line(500), z.literal('')]).default(''),
  settings: overridesSchema,
});
export type ProfileContent = z.infer<typeof profileContentSchema>;

export const profileChangeSchema = profileContentSchema.extend({
  ifVersion: z
    .int()
    .min(0)
    .max(2 ** 31 - 1)
    .optional()
    .describe('Fail unless this is the current version. 0 means that there is none.'),
});
export type ProfileChange = z.infer<typeof profileChangeSchema>;

export const profileSchema = z
  .object({
    name: z.string(),
    description: z.string(),
    settings: overridesSchema,
    effective: z.array(effectiveSettingSchema),
    version: z.int(),
    builtIn: z.boolean(),
    tables: z.int().describe('How many have it as their own profile.'),
    updatedAt: z.iso.datetime(),
  })
  .meta({ id: 'Profile' });
export type Profile = z.infer<typeof profileSchema>;

const version = { version: z.int(), changedBy: z.string(), changedAt: z.iso.datetime() };
export const profileVersionSchema = z.object({ ...version, value: profileContentSchema });
export const settingsRevisionSchema = z.object({ ...version, value: tablePolicySchema });
export type Revision<Value> = Omit<z.infer<typeof settingsRevisionSchema>, 'value'> & { value: Value };

export const revertSchema = z.strictObject({
  version: z
    .int()
    .min(1)
    .max(2 ** 31 - 1),
});
export type Revert = z.infer<typeof revertSchema>;

export const tableSettingsSchema = z.object({
  profile: z.string().describe('The one in force now.'),
  settings: z.array(effectiveSettingSchema),
});
export type TableSettings = z.infer<typeof tableSettingsSchema>;

export const policyPreviewSchema = tablePolicySchema.partial();
export type PolicyPreview = z.infer<typeof policyPreviewSchema>;

/** What a change of settings would do to the tables, as they were last observed. */
export const effectSchema = z
  .object({
    tables: z.int().describe('How many it applies to.'),
    changedTables: z.int().describe('For how many a decision would change.'),
    rewrittenBytes: z.object({ before: z.number(), after: z.number() }).describe('By the work that is due.'),
    deletedBytes: z.object({ before: z.number(), after: z.number() }),
    changes: z
      .array(
        z.object({
          table: z.object({ id: z.uuid(), name: z.string() }),
          before: decisionSchema,
          after: decisionSchema,
        }),
      )
      .describe('The first 200.'),
  })
  .meta({ id: 'Effect' });
export type Effect = z.infer<typeof effectSchema>;
