const SECRET_NAME = /secret|passw|token|credential|(access|account|api|private|encryption)[._-]?key/i;
/** A setting with such a name holds a class or a switch, and hiding its value would garble the log. */
const HARMLESS_NAME = /[._](provider|enabled?|class|impl)$/i;
const MIN_SECRET_LENGTH = 4;

export function isSecret(name: string): boolean {
  return SECRET_NAME.test(name) && !HARMLESS_NAME.test(name);
}

/** Returns a function that hides the secrets among these settings, and the passwords in URLs. */
export function redactorFor(...settings: Record<string, string | undefined>[]): (text: string) => string {
  const secrets = settings
    .flatMap((each) => Object.entries(each))
    .flatMap(([name, value = '']) => (isSecret(name) ? value.split('\n') : secretProperties(value)))
    .filter((value) => value.length >= MIN_SECRET_LENGTH)
    .sort((a, b) => b.length - a.length);
  return (text) =>
    secrets
      .reduce((rest, secret) => rest.replaceAll(secret, '***'), text)
      .replace(/(:\/\/[^\s/:@]*:)[^\s/@]+@/g, '$1***@');
}

/** Returns the secret values in a JVM's options, as in `-Djavax.net.ssl.keyStorePassword=…`. */
function secretProperties(options: string): string[] {
  return [...options.matchAll(/-D([^=\s]+)=(\S+)/g)].flatMap(([, name = '', value = '']) =>
    isSecret(name) ? [value] : [],
  );
}
