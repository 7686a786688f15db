import type { Bucket } from './bucket.ts';
import { REQUEST_PAYER } from './connection.ts';

/**
 * Sends a delete that the store itself refuses once `bucket.deleteSeconds` have passed since `signedAt`, by
 * the store's clock. The SDK's `getSignedUrl` would only give a URL, which we would have to send, retry,
 * redirect and parse errors of ourselves. So the SDK's signer presigns the request inside the SDK's client.
 */
export async function deleteBeforeExpiry(bucket: Bucket, key: string, signedAt: number): Promise<void> {
  const { DeleteObjectCommand } = await import('@aws-sdk/client-s3');
  const { client } = await bucket.connect();
  const command = new DeleteObjectCommand({ Bucket: bucket.name, Key: key });
  // This middleware runs after the SDK has signed the request, on each retry too, and replaces it with a
  // presigned one.
  command.middlewareStack.add(
    (next, context) => async (call) => {
      const signer = await client.config.signer(context.endpointV2?.properties?.authSchemes?.[0]);
      const request = call.request as Parameters<typeof signer.sign>[0];
      const { host = '', [REQUEST_PAYER]: payer } = request.headers;
      const headers = {
        host,
        'X-Amz-Content-Sha256': 'UNSIGNED-PAYLOAD',
        ...(payer && { [REQUEST_PAYER]: payer }),
      };
      // The SDK's signer keeps the first region that it was asked for.
      const signingRegion = await client.config.region();
      const validity = { signingDate: new Date(signedAt), expiresIn: bucket.deleteSeconds, signingRegion };
      const presigner = signer as unknown as { presign(request: object, options: object): Promise<unknown> };
      return next({ ...call, request: await presigner.presign({ ...request, headers }, validity) });
    },
    { step: 'deserialize', priority: 'high' },
  );
  await client.send(command);
}
