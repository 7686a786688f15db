const KEY = String.raw`(?:hoodie|compaction|clean|clustering|archive|index|write|metadata)\.[\w.-]+|table\.type|connector|user\.timezone`;
const SEPARATOR = String.raw`(?:[ \t]*(?:=>|->|[=:,;])[ \t]*|[ \t]+)`;
const VALUE = String.raw`"([^"\n]*)"|'([^'\n]*)'|((?:\\[:=]|[^\s"';)}\\])*)`;
const SETTING = new RegExp(
  String.raw`(?:(?<![\w.-])|(?<=-D))(?:spark\.)?(${KEY})["']?${SEPARATOR}(?:${VALUE})`,
  'g',
);
const COMMENT = /^[ \t]*!.*|(?:^|[ \t])(?:#|\/\/|--(?![\w-])|--(?=['"])).*/gm;

/**
 * Finds a writer's settings in what people keep them in: properties, `key value` lines, JSON, YAML, flags, `.option()`
 * calls and SQL options. As in each of those, the last of a name wins.
 */
export function parseSettings(pasted: string): Map<string, string> {
  const text = pasted
    // A UTF-16 file that was read as UTF-8 has these between and before its letters.
    .replace(/[\0\uFEFF\uFFFD]/g, '')
    .replace(/\r\n?/g, '\n')
    .replace(/[‘’]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/[^\S\n]/g, ' ');
  const lines = (jsonLines(text) ?? text).replace(COMMENT, '').replace(/\\\n */g, '');
  const settings = new Map<string, string>();
  for (const [, key = '', double, single, bare = ''] of lines.matchAll(SETTING)) {
    settings.set(key, (double ?? single ?? bare.replace(/,$/, '').replaceAll('\\', '')).trim());
  }
  return settings;
}

/** Settings can lie at any depth, as in the configurations of managed clusters. */
function jsonLines(text: string): string | undefined {
  const lines: string[] = [];
  try {
    JSON.parse(text, (key, value: unknown) => {
      if (typeof value === 'string' || typeof value === 'boolean' || typeof value === 'number')
        lines.push(`${key}=${value}`);
      return value;
    });
  } catch {
    return undefined;
  }
  return lines.join('\n');
}
