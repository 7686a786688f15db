import { currentLogFields, type LogFields } from '@laketender/store/log';
import { withoutSecrets } from '@laketender/store/secrets';

/** Shorter secrets are not removed from the log, since they would match inside ordinary words. */
const MIN_SECRET_LENGTH = 8;
const SECRET_VARIABLE = /^(LAKETENDER|AWS)_\w*(SECRET|TOKEN|PASSWORD)\w*(?<!_FILE)$/;

const secrets = secretsInEnvironment();
let jsonRole: string | undefined;

/** Writes a line to standard error: plain text, or JSON after `logAsJson`. */
export function log(message: string, fields?: LogFields): void {
  const time = new Date().toISOString();
  const { level = /^(Cannot|Could not|Lost)\b/.test(message) ? 'warn' : 'info', ...rest } = {
    ...currentLogFields(),
    ...fields,
  };
  if (jsonRole !== undefined) {
    const line = { time, level, role: jsonRole, message, ...rest };
    console.error(
      JSON.stringify(line, (_name, value: unknown) => (typeof value === 'string' ? scrub(value) : value)),
    );
  } else if (level !== 'http') {
    console.error(`${time} ${scrub(message)}`);
  }
}

/** Runs a role (the API or a worker) with JSON logs. Node's warnings and the role's failure are JSON too. */
export async function logAsJson(role: string, run: () => Promise<void>): Promise<void> {
  jsonRole = role;
  process.removeAllListeners('warning').on('warning', ({ message }) => log(message, { level: 'warn' }));
  process.on('uncaughtException', (error) => {
    log(error.stack ?? String(error), { level: 'error' });
    process.exit(1);
  });
  await run().catch((error: Error & { exitStatus?: number }) => {
    log(error.message, { level: 'error' });
    process.exitCode = error.exitStatus ?? 1;
  });
}

export function logsAsJson(): boolean {
  return jsonRole !== undefined;
}

function scrub(text: string): string {
  return withoutSecrets(secrets.reduce((rest, secret) => rest.replaceAll(secret, '[removed]'), text));
}

function secretsInEnvironment(): string[] {
  const values = Object.entries(process.env).map(([name, value = '']) =>
    SECRET_VARIABLE.test(name) ? value : '',
  );
  return [...values, ...(process.env.LAKETENDER_SECRET_KEY ?? '').split(',')]
    .map((secret) => secret.trim())
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH);
}
