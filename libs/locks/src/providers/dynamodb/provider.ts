import { LOCK_PREFIX, PROVIDER_SETTING } from '../../hudi-settings.ts';
import type { CheckedWriter, LockMismatch, LockProvider } from '../../provider.ts';
import { parseUrl, schema, validate, type DynamoDbLockSpec } from './spec.ts';

const PREFIX = `${LOCK_PREFIX}dynamodb.`;
const PACKAGE = 'org.apache.hudi.aws.transaction.lock';
const DEFAULT_TABLE = 'hudi_locks';
/** Hudi also takes this setting for the length of its lease. */
const WAIT_SETTING = `${LOCK_PREFIX}wait_time_ms`;
const MIN_LEASE_MS = 30_000;

/** Hudi's two DynamoDB providers: one is given its key, and one derives it from the table's path. */
export const dynamoDbLock: LockProvider<typeof schema> = {
  name: 'dynamodb',
  schema,
  url: { scheme: 'dynamodb', syntax: 'dynamodb://TABLE[/KEY][?region=REGION]', parse: parseUrl },
  form: {
    label: 'DynamoDB lock',
    hint: "For writers that use one of Hudi's DynamoDB lock providers.",
    fields: [
      {
        name: 'table',
        label: 'DynamoDB table',
        hint: `The writers' ${PREFIX}table.`,
        placeholder: DEFAULT_TABLE,
        isRequired: true,
      },
      {
        name: 'key',
        label: 'Partition key',
        hint: "The writers' key, which by default is the Hudi table's name. Leave it empty only for the implicit provider.",
        placeholder: "From the table's path",
        isRequired: false,
      },
      {
        name: 'region',
        label: 'AWS region',
        hint: 'Where the DynamoDB table is.',
        placeholder: "The storage's region",
        isRequired: false,
      },
    ],
  },
  file: null,
  writers: {
    settings: ({ table, key, region }) => ({
      [PROVIDER_SETTING]: `${PACKAGE}.DynamoDBBased${key === undefined ? 'ImplicitPartitionKey' : ''}LockProvider`,
      [`${PREFIX}table`]: table,
      ...(key !== undefined && { [`${PREFIX}partition_key`]: key }),
      ...(region !== undefined && { [`${PREFIX}region`]: region }),
    }),
    notes: ({ key }) => [
      `This provider needs Hudi's AWS bundle on the writers' class path${key === undefined ? ', and Hudi 1.0 or later' : ''}.`,
    ],
    check: checkWriter,
    waitsInAttempt: true,
    isDeletedOnTimeout: false,
  },
  validate,
  serversOf: () => [],
  load: () => import('#node/providers/dynamodb/open'),
};

function checkWriter({ table, key, region }: DynamoDbLockSpec, { settings }: CheckedWriter): LockMismatch[] {
  const given = (name: string): string | undefined => settings.get(PREFIX + name);
  const differs = {
    table: (given('table') ?? DEFAULT_TABLE) !== table,
    partition_key: key !== undefined && (given('partition_key') ?? settings.get('hoodie.table.name')) !== key,
    region: region !== undefined && (given('region') ?? region) !== region,
  };
  const mismatches = Object.entries(differs).flatMap(([name, isDifferent]) =>
    isDifferent ? [{ setting: PREFIX + name }] : [],
  );
  if (!(Number(settings.get(WAIT_SETTING)) < MIN_LEASE_MS)) return mismatches;
  const summary =
    "It is also the length of the writer's lease, so a short pause of the writer loses it the lock.";
  return [...mismatches, { setting: WAIT_SETTING, wanted: '60000', summary, severity: 'warning' }];
}
