import { fileURLToPath, pathToFileURL } from 'node:url';
import { RefusedError } from '@laketender/common/errors';
import { parseLocation } from '@laketender/storage/location';
import { isUrl, type Installation } from './installation.ts';
import { isSecret } from './secrets.ts';

/** One call of spark-submit. */
export interface Submission {
  program: string;
  /** The arguments of spark-submit, except the last: `Driver.start` appends the address of its socket. */
  arguments: string[];
  /**
   * Secret settings, which are sent to the driver over its socket, since any user can read a command line.
   */
  secretConf: Record<string, string>;
}

export const S3A_FILE_SYSTEM = 'org.apache.hadoop.fs.s3a.S3AFileSystem';

const DRIVER = fileURLToPath(new URL('driver/main.py', import.meta.url));
const REQUIRED = {
  // The driver talks to us through a socket on this machine.
  'spark.submit.deployMode': 'client',
  'spark.serializer': 'org.apache.spark.serializer.KryoSerializer',
};
const DEFAULTS = {
  'spark.sql.extensions': 'org.apache.spark.sql.hudi.HoodieSparkSessionExtension',
  'spark.sql.catalog.spark_catalog': 'org.apache.spark.sql.hudi.catalog.HoodieCatalog',
  'spark.log.level': 'WARN',
  'spark.ui.showConsoleProgress': 'false',
};

export function submissionFor(installation: Installation, location: string, name: string): Submission {
  const { submit, bundle, master, jars } = installation;
  const { 'spark.jars': moreJars, ...chosen } = sparkConfOf(installation.conf);
  const conf = { 'spark.app.name': name, ...DEFAULTS, ...storageConfOf(location), ...chosen, ...REQUIRED };
  const urls = [bundle, ...jars].map((jar) => (isUrl(jar) ? jar : pathToFileURL(jar).href));
  const entries = Object.entries(conf);
  return {
    program: submit,
    arguments: [
      ...(master === undefined ? [] : ['--master', master]),
      ...['--jars', [...urls, ...(moreJars ? [moreJars] : [])].join(',')],
      ...entries.filter(([key]) => !isSecret(key)).flatMap(([key, value]) => ['--conf', `${key}=${value}`]),
      DRIVER,
    ],
    secretConf: Object.fromEntries(entries.filter(([key]) => isSecret(key))),
  };
}

/**
 * Returns a location as Hadoop spells it. Without a scheme, Hadoop would look for a folder on the cluster's
 * own file system.
 */
export function hadoopPathOf(location: string): string {
  const parsed = parseLocation(location);
  return parsed.kind === 'local'
    ? `file://${parsed.folder}`
    : `s3a://${parsed.bucket}/${parsed.prefix}`.replace(/\/$/, '');
}

/**
 * Returns the Hudi setting that a key names, if any. Hudi also accepts its settings with `spark.` in front.
 */
export function hudiKeyOf(key: string): string | undefined {
  return /^(?:spark\.)?(_?hoodie\..+)$/.exec(key)?.[1];
}

function sparkConfOf(conf: Record<string, string>): Record<string, string> {
  const entries = Object.entries(conf).filter(([key]) => hudiKeyOf(key) === undefined);
  for (const [key, value] of entries) {
    if (!key.startsWith('spark.')) {
      throw new RefusedError(
        `The setting ${key} is neither Spark's nor Hudi's. Begin it with spark. or hoodie., and one of ` +
          "Hadoop's with spark.hadoop.",
      );
    }
    const required = new Map(Object.entries(REQUIRED)).get(key) ?? value;
    if (value !== required) throw new RefusedError(`The Spark engine needs ${key}=${required}.`);
  }
  return Object.fromEntries(entries);
}

/**
 * Returns Hadoop's settings for S3. Spark passes the credentials in the AWS environment variables on to
 * Hadoop, but not the endpoint.
 */
function storageConfOf(location: string): Record<string, string> {
  if (parseLocation(location).kind !== 's3') return {};
  const endpoint = process.env.AWS_ENDPOINT_URL_S3 || process.env.AWS_ENDPOINT_URL;
  const region = process.env.AWS_REGION;
  return {
    // A plan can spell its paths with s3://.
    'spark.hadoop.fs.s3.impl': S3A_FILE_SYSTEM,
    ...(endpoint && {
      'spark.hadoop.fs.s3a.endpoint': endpoint,
      'spark.hadoop.fs.s3a.path.style.access': 'true',
    }),
    ...(region && { 'spark.hadoop.fs.s3a.endpoint.region': region }),
  };
}
