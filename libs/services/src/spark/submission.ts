import { fileURLToPath, pathToFileURL } from 'node:url';
import { RefusedError } from '@laketender/common/errors';
import { storageProviderOf } from '@laketender/storage/location';
import { storageSettingsOf } from '@laketender/storage/open-storage';
import { hadoopSettingsOf } from '@laketender/storage/provider';
import { isUrl, type Installation } from './installation.ts';
import { isSecret } from './secrets.ts';

/** One call of spark-submit. */
export interface Submission {
  program: string;
  /** The arguments of spark-submit, except the last: `Driver.start` appends the address of its socket. */
  arguments: string[];
  /** Environment variables, besides our own. */
  variables: Record<string, string>;
  /**
   * Secret settings, which are sent to the driver over its socket, since any user can read a command line.
   */
  secretConf: Record<string, string>;
}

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

export async function submissionFor(
  installation: Installation,
  location: string,
  name: string,
): Promise<Submission> {
  const { submit, bundle, master, jars } = installation;
  const { 'spark.jars': moreJars, ...chosen } = sparkConfOf(installation.conf);
  const storage = await storageAccessOf(location);
  const conf = { 'spark.app.name': name, ...DEFAULTS, ...storage.conf, ...chosen, ...REQUIRED };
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
    variables: storage.variables,
    secretConf: Object.fromEntries(entries.filter(([key]) => isSecret(key))),
  };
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

/** Returns Hadoop's settings for the table's storage, under the names by which Spark passes them on. */
async function storageAccessOf(
  location: string,
): Promise<{ conf: Record<string, string>; variables: Record<string, string> }> {
  const { hadoop } = storageProviderOf(location);
  const settings = await storageSettingsOf(location);
  return {
    conf: hadoopSettingsOf('spark.hadoop.', await hadoop.settings(location, settings)),
    variables: hadoop.variables?.(settings) ?? {},
  };
}
