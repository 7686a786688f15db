import { RefusedError } from '@laketender/common/errors';
import { line } from '@laketender/common/text-schemas';
import { z } from 'zod';

export const schema = z.strictObject({
  provider: z.literal('dynamodb'),
  table: line(255).describe("The DynamoDB table, as in the writers' hoodie.write.lock.dynamodb.table."),
  key: line(2048)
    .optional()
    .describe("The writers' partition key. Leave it out if they derive it from the table's path."),
  region: line(64).optional().describe("By default, the region of the table's storage, or the server's."),
});
export type DynamoDbLockSpec = z.infer<typeof schema>;

export function parseUrl(url: string): DynamoDbLockSpec {
  const [, table = '', key, region] =
    /^dynamodb:\/\/([^/?]*)(?:\/(.*?))?(?:\?region=(.*))?$/s.exec(url) ?? [];
  return {
    provider: 'dynamodb',
    table,
    ...(key !== undefined && { key }),
    ...(region !== undefined && { region }),
  };
}

export function validate({ table, key, region }: DynamoDbLockSpec): void {
  if (!/^[\w.-]{3,255}$/.test(table)) {
    throw new RefusedError(
      `${JSON.stringify(table)} is not the name of a DynamoDB table. Give dynamodb://TABLE/KEY.`,
    );
  }
  if (key === '') {
    throw new RefusedError(
      'The key of the DynamoDB lock is empty. Leave it out, with its slash, if the writers derive it from the path of the table.',
    );
  }
  // The region becomes a part of the host's name.
  if (region !== undefined && !/^[a-z0-9-]+$/.test(region))
    throw new RefusedError(`${JSON.stringify(region)} is not an AWS region, such as eu-west-1.`);
}
