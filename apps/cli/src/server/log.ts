import { createLogger } from '@laketender/common/log';
import { withoutSecrets } from '@laketender/store/text/redaction';

/** Shorter secrets are not removed from the log, since they would match inside ordinary words. */
const MIN_SECRET_LENGTH = 8;
const SECRET_VARIABLE = /^(LAKETENDER|AWS|AZURE|OSS)_\w*(SECRET|TOKEN|PASSWORD|STORAGE_KEY)\w*(?<!_FILE)$/;

const secrets = secretsInEnvironment();
let jsonRole: string | undefined;

/** Writes to standard error: plain text, or JSON after `logAsJson`. */
export const log = createLogger({
  destination: { write: (line) => process.stderr.write(logsAsJson() ? line : plainTextOf(line)) },
  scrub: (text) =>
    withoutSecrets(secrets.reduce((rest, secret) => rest.replaceAll(secret, '[removed]'), text)),
  fields: () => ({ role: jsonRole }),
});
log.level = 'info';

/** Runs a role (the API or a worker) with JSON logs. Node's warnings and the role's failure are JSON too. */
export async function logAsJson(role: string, run: () => Promise<void>): Promise<void> {
  jsonRole = role;
  log.level = 'http';
  process.removeAllListeners('warning').on('warning', ({ message }) => log.warn(message));
  process.on('uncaughtException', (error) => {
    log.error(error.stack ?? String(error));
    process.exit(1);
  });
  await run().catch((error: Error & { exitStatus?: number }) => {
    log.error(error.message);
    process.exitCode = error.exitStatus ?? 1;
  });
}

export function logsAsJson(): boolean {
  return jsonRole !== undefined;
}

function plainTextOf(line: string): string {
  const { time, message } = JSON.parse(line) as { time: string; message: string };
  return `${time} ${message}\n`;
}

function secretsInEnvironment(): string[] {
  const values = Object.entries(process.env).map(([name, value = '']) =>
    SECRET_VARIABLE.test(name) ? value : '',
  );
  return [...values, ...(process.env.LAKETENDER_SECRET_KEY ?? '').split(',')]
    .map((secret) => secret.trim())
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH);
}
