const ESCAPES: Record<string, string | undefined> = { t: '\t', n: '\n', r: '\r', f: '\f' };

/** Parses a Java properties file. Java writes it in Latin-1, with `\uXXXX` for everything else. */
export function parseJavaProperties(bytes: Buffer): Map<string, string> {
  const properties = new Map<string, string>();
  for (const line of logicalLines(bytes.toString('latin1').replace(/^\xef\xbb\xbf/, ''))) {
    const [, key = '', value = ''] = /^((?:\\.|[^\\=:\s])*)[ \t\f]*[=:]?[ \t\f]*(.*)$/s.exec(line) ?? [];
    properties.set(unescape(key), unescape(value));
  }
  return properties;
}

export function formatJavaProperties(properties: ReadonlyMap<string, string>): Buffer {
  const escape = (text: string): string =>
    text.replace(/[^\w.,/-]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return Buffer.from([...properties].map(([key, value]) => `${escape(key)}=${escape(value)}\n`).join(''));
}

function* logicalLines(text: string): Generator<string> {
  let carried = '';
  for (const raw of text.split(/\r\n|\r|\n/)) {
    const line = raw.replace(/^[ \t\f]+/, '');
    if (carried === '' && /^([#!]|$)/.test(line)) continue;
    if (line.replaceAll('\\\\', '').endsWith('\\')) {
      carried += line.slice(0, -1);
    } else {
      yield carried + line;
      carried = '';
    }
  }
  if (carried !== '') yield carried;
}

function unescape(text: string): string {
  return text.replace(/\\(?:u([0-9a-fA-F]{4})|(.))/gs, (_, code: string | undefined, letter: string) =>
    code === undefined ? (ESCAPES[letter] ?? letter) : String.fromCharCode(parseInt(code, 16)),
  );
}
