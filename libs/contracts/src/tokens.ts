import { z } from 'zod';
import { line } from './text.ts';

export const roleSchema = z.enum(['writer', 'reader', 'viewer', 'operator', 'admin']);
export type Role = z.infer<typeof roleSchema>;

export const callerSchema = z.object({ name: line(100), role: roleSchema });
export type Caller = z.infer<typeof callerSchema>;

export const newTokenSchema = z.strictObject(callerSchema.shape);

export const tokenSchema = callerSchema.extend({ id: z.uuid(), createdAt: z.iso.datetime() });
export type Token = z.infer<typeof tokenSchema>;

export const issuedTokenSchema = tokenSchema.extend({
  token: z.string().describe('Shown only in this answer. The server keeps a hash.'),
});
export type IssuedToken = z.infer<typeof issuedTokenSchema>;
