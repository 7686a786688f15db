import { RefusedError } from '@laketender/common/errors';
import { z } from 'zod';

const keySchema = z.object({
  type: z.literal('service_account'),
  client_email: z.string(),
  private_key: z.string(),
  private_key_id: z.string(),
});

/** Reads a service account's key file. Google's other kinds of credentials can name a program to run, and are refused. */
export function parseServiceAccountKey(json: string): z.infer<typeof keySchema> {
  try {
    return keySchema.parse(JSON.parse(json));
  } catch {
    // The parser's own message can quote the key.
    throw new RefusedError("serviceAccountKey must be the JSON of a service account's key file.");
  }
}
