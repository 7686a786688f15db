const REMOVED = '[removed]';
const MAX_DEPTH = 16;
const MAX_TEXT_LENGTH = 2048;

const SECRET_NAME =
  /secret|passw|passphrase|token|credential|authorization|cookie|headers|verifier|jaas|(api|access|private|signing|account|callback)[\W_]?key/i;
const SECRET_SETTING = new RegExp(`(${SECRET_NAME.source})[^/]*[=:\\s]`, 'i');

/** Removes Laketender's tokens, and the credentials and query strings of URLs, from a message. */
export function withoutSecrets(text: string): string {
  return text
    .replace(/\blts?_[\w-]{43}/g, REMOVED)
    .replace(/(:\/\/)[^\s/]*@/g, `$1${REMOVED}@`)
    .replace(/(https?:\/\/[^\s?]{1,2048}\?)\S+/gi, `$1${REMOVED}`);
}

/**
 * Returns a copy of a JSON value that is safe to store. It cannot know what a field means, so
 * it errs towards removing too much.
 */
export function redact(value: unknown, depth = 0): unknown {
  if (typeof value === 'string') return redactText(value);
  if (typeof value !== 'object' || value === null) return value;
  if (depth === MAX_DEPTH || ArrayBuffer.isView(value)) return REMOVED;
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return value.map((item) => redact(item, depth + 1));
  return Object.fromEntries(
    Object.entries(value).map(([name, field]) => [
      redactText(name),
      SECRET_NAME.test(name) ? REMOVED : redact(field, depth + 1),
    ]),
  );
}

function redactText(text: string): string {
  // A pasted document can hold a secret in any syntax.
  const isDocument = text.length > MAX_TEXT_LENGTH || /[\r\n]/.test(text);
  if (isDocument || SECRET_SETTING.test(text)) return `[${text.length} characters removed]`;
  // The path of a webhook is often its secret, as with Slack.
  return withoutSecrets(text.replace(/(https?:\/\/[^\s/?#\\]+)[/?#\\]\S+/gi, `$1/${REMOVED}`));
}
