import { readFile } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { errorCodeOf, parsing } from '@laketender/common/errors';

/** The properties of Hadoop's and Hive's site files. */
export type HadoopConfiguration = ReadonlyMap<string, string>;

interface SiteFile {
  configuration?: { property?: { name?: string; value?: string }[] };
}

/** Reads the site files in `HADOOP_CONF_DIR` and `HIVE_CONF_DIR`. A missing file has no properties. */
export async function readHadoopConfiguration(): Promise<HadoopConfiguration> {
  const { HADOOP_CONF_DIR: hadoop, HIVE_CONF_DIR: hive = hadoop } = process.env;
  const files = [
    ...(hadoop ? [join(hadoop, 'core-site.xml'), join(hadoop, 'hdfs-site.xml')] : []),
    ...(hive ? [join(hive, 'hive-site.xml')] : []),
  ];
  const properties = new Map((await Promise.all(files.map(propertiesIn))).flat());
  const expand = (value: string): string =>
    value.replace(/\$\{([^}]+)\}/g, (whole, name: string) => properties.get(name) ?? whole);
  return new Map([...properties].map(([name, value]) => [name, expand(value)]));
}

/** Who we are to a cluster that has no Kerberos. */
export function hadoopUser(): string {
  return process.env.HADOOP_USER_NAME || userInfo().username;
}

/** Splits a property whose values have commas between them. */
export function listIn(value: string | undefined): string[] {
  return (value ?? '')
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
}

async function propertiesIn(file: string): Promise<[string, string][]> {
  const text = await readFile(file, 'utf8').catch((error: unknown) => {
    if (errorCodeOf(error) === 'ENOENT') return undefined;
    throw error;
  });
  if (text === undefined) return [];
  const { XMLParser } = await import('fast-xml-parser');
  const parser = new XMLParser({ parseTagValue: false, isArray: (tag) => tag === 'property' });
  const { configuration } = parsing(file, 'its XML', () => parser.parse(text, true) as SiteFile);
  return (configuration?.property ?? []).flatMap(({ name, value }) => (name && value ? [[name, value]] : []));
}
