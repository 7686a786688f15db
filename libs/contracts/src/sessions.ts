import { line } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { callerSchema } from './tokens.ts';

/** The prefix that distinguishes a session's token from an issued token. */
export const SESSION_TOKEN_PREFIX = 'lts_';

export const signInMethodsSchema = z.object({ oidc: z.boolean() });
export type SignInMethods = z.infer<typeof signInMethodsSchema>;

const verifierSchema = z.string().regex(/^[\w-]{43}$/);

export const signInStartSchema = z.object({
  url: z.string().describe('Send the browser here. The provider sends it back to /sign-in.'),
  verifier: verifierSchema.describe('Keep it in the browser until then.'),
});
export type SignInStart = z.infer<typeof signInStartSchema>;

export const newSessionSchema = z.strictObject({
  verifier: verifierSchema,
  authorizationResponse: line(8192).describe(
    'The query string with which the provider sent the browser back.',
  ),
});
export type NewSession = z.infer<typeof newSessionSchema>;

export const sessionSchema = callerSchema.extend({
  id: z.uuid(),
  subject: z.string(),
  createdAt: z.iso.datetime(),
  expiresAt: z.iso.datetime(),
});
export type Session = z.infer<typeof sessionSchema>;

export const startedSessionSchema = sessionSchema.extend({
  token: z.string().describe('A bearer token, shown only in this answer.'),
});
export type StartedSession = z.infer<typeof startedSessionSchema>;

export const signOutSchema = z.object({
  url: z.string().nullable().describe('Where the browser can sign out of the provider too.'),
});
export type SignOut = z.infer<typeof signOutSchema>;
