import { access, constants } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { messageOf, RefusedError } from '@laketender/common/errors';
import { bytesIn } from '@laketender/common/sizes';
import type { SparkSettings } from '../service/run-options.ts';

/** Where Spark and Hudi are, and how the operator wants them run. */
export interface Installation {
  submit: string;
  bundle: string;
  master: string | undefined;
  jars: string[];
  conf: Record<string, string>;
}

export const HOW_TO_CONFIGURE =
  "set SPARK_HOME to a Spark installation, and HUDI_SPARK_BUNDLE to the jar of Hudi's Spark bundle";

const DEFAULT_ABOVE_BYTES = 100 * 1024 ** 3;
const URL_SCHEME = /^[a-z][a-z0-9+.-]+:\//i;

export function isSparkConfigured(): boolean {
  return Boolean(process.env.SPARK_HOME && process.env.HUDI_SPARK_BUNDLE);
}

/**
 * Combines the given settings with the environment's, which they override. Refuses settings on which
 * spark-submit would fail a minute later.
 */
export async function findInstallation(settings: SparkSettings = {}): Promise<Installation> {
  const { SPARK_HOME, HUDI_SPARK_BUNDLE, LAKETENDER_SPARK_MASTER, LAKETENDER_SPARK_JARS = '' } = process.env;
  if (!SPARK_HOME || !HUDI_SPARK_BUNDLE) {
    throw new RefusedError(`The Spark engine is not configured: ${HOW_TO_CONFIGURE}.`);
  }
  const submit = join(resolve(SPARK_HOME), 'bin', 'spark-submit');
  await checkAccess(submit, constants.X_OK, 'SPARK_HOME holds no Spark');
  const jars = [...LAKETENDER_SPARK_JARS.split(',').filter(Boolean), ...(settings.jars ?? [])];
  return {
    submit,
    bundle: await checkedJar(HUDI_SPARK_BUNDLE, 'HUDI_SPARK_BUNDLE names no jar'),
    master: settings.master ?? (LAKETENDER_SPARK_MASTER || undefined),
    jars: await Promise.all(jars.map((jar) => checkedJar(jar, 'A jar for Spark is missing'))),
    conf: { ...confOfEnvironment(), ...settings.conf },
  };
}

/** The `auto` engine sends a run that reads more than this many bytes to Spark. */
export function sizeLimitOf({ aboveBytes }: SparkSettings = {}): number {
  const text = process.env.LAKETENDER_SPARK_ABOVE;
  if (aboveBytes !== undefined || !text) return aboveBytes ?? DEFAULT_ABOVE_BYTES;
  const bytes = bytesIn(text);
  if (bytes === null) throw new RefusedError(`LAKETENDER_SPARK_ABOVE is ${text}. Give a size such as 50GB.`);
  return bytes;
}

export function isUrl(jar: string): boolean {
  return URL_SCHEME.test(jar);
}

function confOfEnvironment(): Record<string, string> {
  const lines = (process.env.LAKETENDER_SPARK_CONF ?? '').split('\n').map((line) => line.trim());
  return Object.fromEntries(
    lines.filter(Boolean).map((line, position) => {
      const [, key, value = ''] = /^([^=\s]+)=(.*)$/.exec(line) ?? [];
      if (key !== undefined) return [key, value];
      // The message does not quote the line, which may hold a secret.
      throw new RefusedError(
        `Setting ${position + 1} of LAKETENDER_SPARK_CONF is not of the form KEY=VALUE.`,
      );
    }),
  );
}

async function checkedJar(jar: string, fault: string): Promise<string> {
  if (jar.includes(',')) throw new RefusedError(`Spark cannot load a jar with a comma in its path: ${jar}`);
  if (isUrl(jar)) return jar;
  await checkAccess(jar, constants.R_OK, fault);
  return resolve(jar);
}

async function checkAccess(file: string, mode: number, fault: string): Promise<void> {
  try {
    await access(file, mode);
  } catch (error) {
    throw new RefusedError(`${fault}: ${messageOf(error)}`, { cause: error });
  }
}
