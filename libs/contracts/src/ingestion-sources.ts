import { line, useOneOf } from '@laketender/common/text-schemas';
import { z } from 'zod';

const serverSchema = z.string().regex(/^([\w.-]{1,253}|\[[\da-f:.]+\]):[1-9]\d{0,4}$/i, 'must be HOST:PORT');
const serversSchema = z.array(serverSchema).min(1).max(100);
const pemSchema = z
  .string()
  .max(65_536)
  // The files that MySQL makes end in a NUL.
  // eslint-disable-next-line no-control-regex
  .regex(/^[\t\n\r -~]*-----BEGIN [\t\n\r -~]+\x00?$/, 'must be in PEM format')
  .overwrite((pem) => pem.replace('\0', ''));
const secretSchema = line(4096, 0);
/** The fields of a source, at any depth, that are stored encrypted and that no route returns. */
export const SOURCE_SECRETS = ['password', 'secretKey', 'privateKey'];

const tlsSchema = z
  .union([
    z.boolean(),
    z.strictObject({
      ca: pemSchema.optional(),
      cert: pemSchema.optional(),
      privateKey: pemSchema.optional(),
    }),
  ])
  .default(false)
  .describe("True trusts the system's authorities.");
export type Tls = z.infer<typeof tlsSchema>;

const registrySchema = z.strictObject({
  url: line(2000).regex(
    /^https?:\/\/[^\s/@?#]+(\/[^\s?#]*)?$/i,
    'must be an http:// or https:// URL without a password or a query',
  ),
  username: line(200).optional(),
  password: secretSchema.optional(),
});
export type SchemaRegistry = z.infer<typeof registrySchema>;

const messageFields = {
  topic: z.string().regex(/^[\w.%|-]{1,249}$/, "must be a topic's name"),
  format: z.enum(['json', 'avro']).default('json'),
  avroSchema: z
    .union([z.string().max(500_000), z.record(z.string(), z.unknown())])
    .optional()
    .describe(
      'Without a registry, the schema that every message was written with, as an object or as its JSON.',
    ),
  framing: z
    .enum(['none', 'confluent'])
    .default('none')
    .describe("Confluent's serializer puts 5 bytes before Avro."),
  schemaId: z
    .int()
    .min(1)
    .max(2 ** 31 - 1)
    .optional()
    .describe("The id of the avroSchema in Confluent's framing. By default, that of the first message."),
  registry: registrySchema
    .optional()
    .describe("A Confluent-compatible schema registry, which gives each message's Avro schema by its id."),
  envelope: z.enum(['plain', 'debezium', 'canal', 'maxwell']).default('plain'),
  table: line(200)
    .optional()
    .describe('Of change events, only those of this table, such as orders, sales.orders or shard_*.orders.'),
  skipGaps: z
    .boolean()
    .default(false)
    .describe(
      'Go on if the broker has dropped messages that we had not read, or the source table was truncated.',
    ),
};

const kafkaSourceSchema = z.strictObject({
  kind: z.literal('kafka'),
  brokers: serversSchema,
  ...messageFields,
  sasl: z
    .strictObject({
      mechanism: z.enum(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512']),
      username: line(200),
      password: secretSchema.optional(),
    })
    .optional(),
  tls: tlsSchema,
});
export type KafkaSource = z.infer<typeof kafkaSourceSchema>;

const rocketMqSourceSchema = z.strictObject({
  kind: z.literal('rocketmq'),
  nameServers: serversSchema,
  ...messageFields,
  group: z
    .string()
    .regex(/^[\w%|-]{1,120}$/, "must be a consumer group's name")
    .default('laketender'),
  accessKey: line(200).optional(),
  secretKey: secretSchema.optional(),
});
export type RocketMqSource = z.infer<typeof rocketMqSourceSchema>;
export type MessageSource = KafkaSource | RocketMqSource;

function connectionFields(port: number) {
  return {
    host: z.string().regex(/^([\w.-]{1,253}|[\da-f:.]{2,45})$/i, 'must be a host name or an address'),
    port: z.int().min(1).max(65_535).default(port),
    user: line(200),
    password: secretSchema.optional(),
    database: line(200),
    tls: tlsSchema,
  };
}

const postgresSchema = z.strictObject({ kind: z.literal('postgres'), ...connectionFields(5432) });
const mysqlSchema = z.strictObject({ kind: z.literal('mysql'), ...connectionFields(3306) });
export const databaseSchema = z.discriminatedUnion('kind', [postgresSchema, mysqlSchema]);
export type DatabaseConnection = z.infer<typeof databaseSchema>;

const tableFields = {
  table: line(200),
  snapshotLanes: z.int().min(1).max(16).default(4).describe('How many connections copy the table at once.'),
  reconcileHours: z
    .number()
    .min(0)
    .max(8760)
    .default(24)
    .describe('How long after one comparison of the table with its source the next begins. With 0, never.'),
  reconcileRowsPerSecond: z
    .int()
    .min(1)
    .max(10_000_000)
    .default(5000)
    .describe('How fast a reconciliation reads the source, at most.'),
};
const postgresSourceSchema = postgresSchema.extend({
  schema: line(200).default('public'),
  ...tableFields,
  slotWarningBytes: z
    .int()
    .min(1)
    .default(2 ** 30)
    .describe('Warn when the replication slot holds back so much log.'),
});
export type PostgresSource = z.infer<typeof postgresSourceSchema>;
const mysqlSourceSchema = mysqlSchema.extend(tableFields);
export type MySqlSource = z.infer<typeof mysqlSourceSchema>;
export type DatabaseSource = PostgresSource | MySqlSource;

const sampleSourceSchema = z.strictObject({
  kind: z
    .literal('sample')
    .describe('Made-up orders, with the key id, the ordering field version and a region.'),
  recordsPerSecond: z.int().min(1).max(10_000).default(20),
  records: z.int().min(1).max(100_000_000).default(200_000).describe('It ends after so many.'),
});
export type SampleSource = z.infer<typeof sampleSourceSchema>;

export const sourceSchema = z.discriminatedUnion(
  'kind',
  [kafkaSourceSchema, rocketMqSourceSchema, postgresSourceSchema, mysqlSourceSchema, sampleSourceSchema],
  { error: `must have a kind: ${useOneOf(['kafka', 'rocketmq', 'postgres', 'mysql', 'sample'])}` },
);
export type Source = z.infer<typeof sourceSchema>;

export const sourceTableSchema = z.object({
  schema: z.string(),
  name: z.string(),
  key: z.array(z.string()).describe('Its primary key.'),
  rows: z.number().describe("The database's own estimate."),
});
export type SourceTable = z.infer<typeof sourceTableSchema>;
