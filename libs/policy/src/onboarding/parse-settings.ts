/**
 * Flink's own names for Hudi's options. A bare prefix would also match a `metadata.name` in Kubernetes' YAML.
 */
const FLINK_KEY = [
  String.raw`(?:compaction|clustering)\.(?:async\.enabled|schedule\.enabled|delta_commits|delta_seconds|trigger\.strategy|tasks)`,
  String.raw`clean\.(?:async\.enabled|policy|retain_\w+)`,
  String.raw`archive\.m(?:in|ax)_commits`,
  String.raw`index\.(?:type|bootstrap\.enabled|global\.enabled|state\.ttl)`,
  String.raw`write\.(?:operation|tasks|insert\.cluster|payload\.class|precombine(?:\.field)?|client\.id)`,
  String.raw`metadata\.(?:enabled|compaction\.delta_commits)`,
  String.raw`(?:changelog|cdc)\.enabled|payload\.class|precombine\.field`,
].join('|');
export const FLINK_OPTION = new RegExp(`^(?:${FLINK_KEY})$`);

const KEY = String.raw`hoodie\.[\w.-]+|${FLINK_KEY}|table\.type|connector|user\.timezone|--payload-class`;
/** Flags that only Hudi Streamer has. The check does not need their values. */
const STREAMER_FLAG =
  /(?<![\w-])--(?:disable-compaction|continuous|hoodie-conf|target-base-path|source-class)(?![\w-])/g;
const SEPARATOR = String.raw`(?:[ \t]*(?:=>|->|[=:,;])[ \t]*|[ \t]+)`;
const VALUE = String.raw`"([^"\n]*)"|'([^'\n]*)'|((?:\\[:=]|[^\s"';)}\\])*)`;
const SETTING = new RegExp(
  String.raw`(?:(?<![\w.-])|(?<=-D))(?:spark\.)?(${KEY})["']?${SEPARATOR}(?:${VALUE})`,
  'g',
);
/** A shell's quotes go around name and value, as in `--conf 'name=a value'`. */
const QUOTED_FLAG_VALUE = /(?<=-conf +)(["'])([\w.-]+)=((?:(?!\1)[^=\n])* (?:(?!\1)[^=\n])*)\1/g;
/** In a properties file, a value goes on to the end of its line. */
const TEXT_WITH_SPACES = /^(hoodie\.[\w.]+(?:path|_key)) ?= ?([^\s"'=][^\n"'=]*)$/gm;
const COMMENT = /^[ \t]*!.*|(?:^|[ \t])(?:#|\/\/|--(?![\w-])|--(?=['"])).*/gm;

/**
 * Extracts a writer's settings from properties, `key value` lines, JSON, YAML, flags, `.option()` calls or
 * SQL options. As in each of those formats, the last value of a repeated name wins.
 */
export function parseSettings(pasted: string): Map<string, string> {
  const text = pasted
    // A UTF-16 file that was read as UTF-8 has these between and before its letters.
    .replace(/[\0\uFEFF\uFFFD]/g, '')
    .replace(/\r\n?/g, '\n')
    .replace(/[‘’]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/[^\S\n]/g, ' ');
  const lines = (jsonLines(text) ?? text)
    .replace(COMMENT, '')
    .replace(/\\\n */g, '')
    .replace(QUOTED_FLAG_VALUE, '$2=$1$3$1')
    .replace(TEXT_WITH_SPACES, '$1="$2"');
  const settings = new Map<string, string>();
  for (const [, key = '', double, single, bare = ''] of lines.matchAll(SETTING)) {
    settings.set(key, (double ?? single ?? bare.replace(/,$/, '').replaceAll('\\', '')).trim());
  }
  for (const [flag] of lines.matchAll(STREAMER_FLAG)) settings.set(flag, '');
  return settings;
}

/**
 * Flattens JSON into `key=value` lines, or returns undefined if the text is not JSON. Settings can be nested
 * at any depth, as in the configurations of managed clusters.
 */
function jsonLines(text: string): string | undefined {
  const lines: string[] = [];
  try {
    JSON.parse(text, (key, value: unknown) => {
      if (Array.isArray(value)) lines.push(value.filter((each) => typeof each === 'string').join(' '));
      else if (typeof value === 'string' || typeof value === 'boolean' || typeof value === 'number')
        lines.push(`${key}=${value}`);
      return value;
    });
  } catch {
    return undefined;
  }
  return lines.join('\n');
}
