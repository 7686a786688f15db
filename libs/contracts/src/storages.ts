import { pathSchema } from '@laketender/common/text-schemas';
import { z } from 'zod';

const fieldValueSchema = z.union([z.string().max(16_384), z.boolean()]);

export const storageSettingsSchema = z
  .object({
    prefix: pathSchema.describe(
      'Such as s3://lake/finance. A table uses the storage with the longest prefix that covers it.',
    ),
  })
  .catchall(fieldValueSchema.nullable())
  .describe(
    "The other fields are those that GET /storage-kinds lists for the prefix's scheme. A secret that is left out stays as it is, and null removes it.",
  );
export type StorageSettingsBody = z.infer<typeof storageSettingsSchema>;

export const storageSchema = z
  .object({
    name: z.string(),
    prefix: z.string(),
    kind: z.string(),
    settings: z.record(z.string(), fieldValueSchema).describe('Without the secrets.'),
    secrets: z.array(z.string()).describe('The names of the secrets that are set.'),
  })
  .meta({ id: 'Storage' });
export type StorageView = z.infer<typeof storageSchema>;

const settingFieldSchema = z.object({
  name: z.string(),
  label: z.string(),
  hint: z.string(),
  type: z.enum(['text', 'secret', 'urls', 'switch']),
});
export type SettingFieldView = z.infer<typeof settingFieldSchema>;

export const storageKindsSchema = z.object({
  items: z.array(
    z.object({ name: z.string(), schemes: z.array(z.string()), fields: z.array(settingFieldSchema) }),
  ),
});
export type StorageKinds = z.infer<typeof storageKindsSchema>;

/** A prefix's settings with their secrets, as they are stored, and as a worker gives them to its child process. */
export const prefixSettingsSchema = z.object({
  name: z.string(),
  prefix: z.string(),
  settings: z.record(z.string(), z.string().optional()).readonly(),
});
export type PrefixSettings = z.infer<typeof prefixSettingsSchema>;
