// Every environment variable that Laketender reads. `npm run docs` writes docs/reference/variables.md from this.
import { LOG_LEVELS } from '@laketender/common/log';
import { OutboundHosts } from '@laketender/security/outbound-hosts';
import { z } from 'zod';
import { SettingError } from './setting-error.ts';
import {
  addressRanges,
  entriesOf,
  hostsAndPorts,
  listOf,
  parsedBy,
  secretKeys,
  serverUrl,
  size,
  tableRoots,
  webUrl,
  wholeNumber,
} from './variable-types.ts';

const text = z.string().optional();
const list = listOf(String).optional();

/** The variables, grouped by the commands that read them. */
export const VARIABLES = {
  service: z.object({
    LAKETENDER_TABLE_ROOTS: tableRoots
      .optional()
      .describe(
        'The folders and URL prefixes that may hold tables and locks, with commas between. `api` and `worker` need it. Without it, `up` on loopback allows **any path**. If it is empty, no path is allowed',
      ),
    LAKETENDER_OUTBOUND_HOSTS: parsedBy((hosts) => new OutboundHosts(entriesOf(hosts)))
      .optional()
      .describe(
        'The [hosts that users may have the service call](../guides/security.md#what-the-service-may-touch). Without it, any host. If it is empty, none',
      ),
    LAKETENDER_SECRET_KEY: secretKeys
      .optional()
      .describe(
        'The keys that [encrypt the stored secrets](../guides/encryption.md), with commas between. The first encrypts, and any decrypts. `up` generates one in its data folder',
      ),
    LAKETENDER_DISCARD_UNREADABLE_SECRETS: text.describe(
      'With `true`, a start deletes the secrets that no key can decrypt',
    ),
    LAKETENDER_OBSERVE_SECONDS: wholeNumber(1)
      .default(30)
      .describe('The time between [observations](observation.md) of a busy table'),
    LAKETENDER_OBSERVE_LIMIT_SECONDS: wholeNumber(1)
      .default(60)
      .describe('The time limit of an observation, of a registration, and of a route that reads storage'),
    LAKETENDER_OBSERVE_CACHE_MIB: wholeNumber(1)
      .default(96)
      .describe(
        "Each process's cache of file listings, counted at 200 bytes a file group. One table that is larger stays until another needs the room",
      ),
    LAKETENDER_DATABASE_TIMEOUT_SECONDS: wholeNumber(1)
      .optional()
      .describe(
        "The time limit of one statement, other than a migration's. By default 30, and 120 for `up`. The wait for a connection to a server has 10 s at most",
      ),
    LAKETENDER_LOG_LEVEL: z
      .enum(LOG_LEVELS, { error: `must be one of ${LOG_LEVELS.join(', ')}.` })
      .optional()
      .describe(
        'The lowest level that is logged: `http` (a line for each request), `info`, `warn` or `error`. By default `http`, and `info` for `up`',
      ),
  }),

  servers: z.object({
    DATABASE_URL: serverUrl(/^postgres(ql)?:\/\//, 'postgresql://host:5432/laketender').describe(
      'PostgreSQL. Required',
    ),
    REDIS_URL: serverUrl(/^rediss?:\/\//, 'redis://host:6379').describe(
      'One Redis server, or any node of a cluster, which is recognised as such. `rediss://` means TLS, also to the other nodes and to the sentinels. Required',
    ),
    LAKETENDER_REDIS_TIMEOUT_SECONDS: wholeNumber(1)
      .default(10)
      .describe('The time limit of one call. A connection that stays silent for 10 s more is made anew'),
    LAKETENDER_REDIS_CLUSTER_NODES: hostsAndPorts
      .optional()
      .describe(
        "More nodes, as `HOST:PORT[,HOST:PORT]`, so that a process can start while the URL's node is down",
      ),
    LAKETENDER_REDIS_SENTINELS: hostsAndPorts
      .optional()
      .describe(
        "`HOST:PORT[,HOST:PORT]`. The URL's host is then the master's name, and its user, password and database are the master's",
      ),
    LAKETENDER_REDIS_SENTINEL_PASSWORD: text.describe('If the sentinels ask for one'),
    LAKETENDER_REDIS_CA_FILE: text.describe(
      "PEM certificates to trust in place of Node's. Each server's certificate must name the host or address that the cluster or Sentinel gives for it",
    ),
  }),

  api: z.object({
    LAKETENDER_ADMIN_TOKEN: text.describe(
      'By default one is generated, and printed at each start. One that you set is never printed',
    ),
    LAKETENDER_PUBLIC_URL: webUrl
      .refine(({ pathname }) => pathname === '/', 'must have no path: the dashboard is served at /.')
      .optional()
      .describe("Where people's browsers reach the dashboard"),
    LAKETENDER_TRUSTED_PROXIES: addressRanges
      .optional()
      .describe('The addresses and ranges whose `X-Forwarded-For` is believed, with commas between'),
    LAKETENDER_PROJECTIONS_FOLDER: text.describe(
      'Where [projections](../data/projections.md) go by default. It must lie in the roots',
    ),
    LAKETENDER_RATE_LIMIT: wholeNumber(0)
      .default(30_000)
      .describe('Requests a minute with one token or session, on each replica. 0 turns a limit off'),
    LAKETENDER_ANONYMOUS_RATE_LIMIT: wholeNumber(0)
      .default(1200)
      .describe("Requests a minute from one address with no valid token, the dashboard's files included"),
    LAKETENDER_FAILED_AUTH_LIMIT: wholeNumber(0)
      .default(20)
      .describe('Bad tokens and failed sign-ins a minute from one address'),
    LAKETENDER_MAX_BODY_KIB: wholeNumber(16, 262_144)
      .default(1024)
      .describe('The size of a request body. A hint may have 32 MiB'),
    LAKETENDER_AUDIT_DAYS: wholeNumber(0, 36_500)
      .default(365)
      .describe('How long the audit log keeps an entry. 0 keeps it for ever'),
    LAKETENDER_KEEP_HISTORY_DAYS: wholeNumber(1)
      .default(365)
      .describe("How long the history of tables' totals is kept"),
    LAKETENDER_KEEP_JOBS_DAYS: wholeNumber(1)
      .default(30)
      .describe('How long a job is kept after its end. Its log and its idempotency key go with it'),
    LAKETENDER_KEEP_DECISIONS_DAYS: wholeNumber(1)
      .default(14)
      .describe('How long past decisions and resolved alerts are kept'),
    LAKETENDER_OIDC_ISSUER: webUrl
      .optional()
      .describe(
        'Turns [single sign-on](../guides/security.md#sign-in-with-openid-connect) on. It must be `https://`, unless it is on loopback. Unsetting it also stops every session from working',
      ),
    LAKETENDER_OIDC_CLIENT_ID: text.describe('Needed with the issuer, as is the public URL'),
    LAKETENDER_OIDC_CLIENT_SECRET: text.describe('Leave it out for a public client'),
    LAKETENDER_OIDC_SCOPES: z
      .string()
      .default('email profile')
      .describe('Besides `openid`. Add the one that releases your role claim'),
    LAKETENDER_OIDC_ROLE_CLAIM: z
      .string()
      .default('groups')
      .describe('A name, or a path such as `realm_access.roles`, in the ID token or else in UserInfo'),
    LAKETENDER_OIDC_ADMINS: list.describe(
      'The values of that claim that make an admin, with commas between, or `*` for everyone. The highest role wins, and someone with none is refused',
    ),
    LAKETENDER_OIDC_OPERATORS: list.describe('The same for operators'),
    LAKETENDER_OIDC_VIEWERS: list.describe('The same for viewers'),
    LAKETENDER_OIDC_TEAMS_CLAIM: text.describe(
      "A claim whose values are a person's [teams](../guides/security.md#teams). It confines everyone but admins, and someone with no team is refused",
    ),
    LAKETENDER_SESSION_MINUTES: wholeNumber(1)
      .default(720)
      .describe('How long a session lasts from its sign-in'),
  }),

  worker: z.object({
    LAKETENDER_LEASE_SECONDS: wholeNumber(3)
      .default(30)
      .describe(
        'How long a worker may go unheard before its work goes to another. Its observations move after 8 s',
      ),
    LAKETENDER_DRAIN_SECONDS: wholeNumber(0)
      .default(90)
      .describe('How long running jobs get to finish after SIGTERM. `up` does not wait'),
    LAKETENDER_SHARE_ABOVE: size
      .prefault('64MB')
      .describe(
        "A compaction or a clustering that reads more is [shared with the pool's other workers](../guides/jobs.md#one-job-on-many-workers). Each file group counts for 1 MB more than its size. By default, 64 MB",
      ),
    LAKETENDER_CHECKUP_MINUTES: wholeNumber(0)
      .default(360)
      .describe(
        'The time between [full checks](../guides/doctor.md#in-the-service) of a table. With 0, they run only on request',
      ),
  }),

  /** The code that needs one of these reads and checks it, in whichever process runs that code. */
  commands: z.object({
    SPARK_HOME: text.describe(
      'A Spark installation. Without this and the bundle, there is no [Spark engine](../guides/spark.md)',
    ),
    HUDI_SPARK_BUNDLE: text.describe("The jar of Hudi's Spark bundle"),
    LAKETENDER_SPARK_MASTER: text.describe("Spark's master. By default, that of Spark's own configuration"),
    LAKETENDER_SPARK_JARS: text.describe('Jars beside the bundle, with commas between'),
    LAKETENDER_SPARK_CONF: text.describe('Settings of Spark, Hadoop or Hudi, as `KEY=VALUE`, one to a line'),
    LAKETENDER_SPARK_ABOVE: text.describe(
      'The size, for each worker of the pool, above which the engine `auto` chooses Spark. By default, 100 GB',
    ),
    LAKETENDER_TOKEN: text.describe('The token with which `read --consumer` calls the API'),
    LAKETENDER_S3_KMS_KEY_ID: text.describe('Encrypts new objects on S3 with SSE-KMS under this key'),
    LAKETENDER_S3_REQUESTER_PAYS: text.describe('With `true`, we accept the charges for requests to S3'),
    LAKETENDER_GCS_BILLING_PROJECT: text.describe('The project that pays for requests to GCS'),
    LAKETENDER_ZOOKEEPER_USER: text.describe(
      'For a [ZooKeeper lock](locks.md#zookeeper) that asks for a password',
    ),
    LAKETENDER_ZOOKEEPER_PASSWORD: text.describe("That user's password"),
    LAKETENDER_ZOOKEEPER_PRINCIPAL: text.describe(
      "The servers' Kerberos principal, in which `_HOST` is each one's name. By default, their service `zookeeper`",
    ),
    LAKETENDER_ZOOKEEPER_CA_FILE: text.describe("PEM certificates to trust in place of Node's"),
    LAKETENDER_ZOOKEEPER_CERT_FILE: text.describe('Our own certificate as PEM, if the servers ask for one'),
    LAKETENDER_ZOOKEEPER_KEY_FILE: text.describe("That certificate's key"),
  }),
};

type Group = keyof typeof VARIABLES;
export type Variables<Name extends Group> = z.infer<(typeof VARIABLES)[Name]>;

/** Any other variable that is empty counts as unset. These allow nothing, so that a blank template opens nothing. */
const EMPTY_ALLOWS_NOTHING = ['LAKETENDER_TABLE_ROOTS', 'LAKETENDER_OUTBOUND_HOSTS'];

export function readVariables<Name extends Group>(group: Name): Variables<Name> {
  const given = Object.entries(process.env).filter(
    ([name, value]) => value !== '' || EMPTY_ALLOWS_NOTHING.includes(name),
  );
  const { data, error } = VARIABLES[group].safeParse(Object.fromEntries(given));
  if (!error) return data as Variables<Name>;
  const lines = error.issues.map(
    ({ path, message }) => `${String(path[0])}${message.startsWith('must') ? '' : ':'} ${message}`,
  );
  throw new SettingError(lines.join('\n'));
}
