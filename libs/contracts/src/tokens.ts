import { line } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { ownerSchema } from './tables.ts';
import { timeSchema } from './time.ts';

export const roleSchema = z.enum(['writer', 'reader', 'viewer', 'operator', 'admin']);
export type Role = z.infer<typeof roleSchema>;

export const MAX_TEAMS = 1000;
export const teamsSchema = z.array(ownerSchema).max(MAX_TEAMS);

export const callerSchema = z.object({
  name: line(100),
  role: roleSchema,
  teams: teamsSchema
    .optional()
    .describe('It sees only the tables whose `owner` is among these. Without it, all.'),
});
export type Caller = z.infer<typeof callerSchema>;

export const newTokenSchema = z.strictObject({
  ...callerSchema.shape,
  teams: teamsSchema.min(1).nullish().describe('Confines it to the tables whose `owner` is among these.'),
  expiresAt: timeSchema.nullish().describe('Without it, the token works until it is revoked.'),
});
export type NewToken = z.infer<typeof newTokenSchema>;

export const tokenSchema = callerSchema.extend({
  id: z.uuid(),
  createdAt: z.iso.datetime(),
  expiresAt: z.iso.datetime().nullable(),
  lastUsedAt: z.iso.datetime().nullable().describe('Up to a minute behind.'),
});
export type Token = z.infer<typeof tokenSchema>;

export const issuedTokenSchema = tokenSchema.extend({
  token: z.string().describe('Shown only in this answer. The server keeps a hash.'),
});
export type IssuedToken = z.infer<typeof issuedTokenSchema>;
