import { fork } from 'node:child_process';
import { once } from 'node:events';

/** The one message that the database process sends. */
export type StartReport = { url: string } | { error: string };

export interface EmbeddedDatabase {
  /** The connection URL. It holds a password that is generated at each start. */
  url: string;
  /** Settles when the process ends, whether or not it was asked to stop. */
  ended: Promise<unknown>;
  stop(): Promise<void>;
}

/**
 * Takes the data folder's lock and starts PGlite there. It runs in a process of its own, `program`,
 * because its queries block the event loop.
 */
export async function startEmbeddedDatabase(program: string, dataFolder: string): Promise<EmbeddedDatabase> {
  const child = fork(program, { cwd: dataFolder, execArgv: [], stdio: ['ignore', 2, 2, 'ipc'] });
  const ended = once(child, 'exit');
  const report = await Promise.race([
    once(child, 'message').then(([message]) => message as StartReport),
    once(child, 'disconnect').then(() => ({ error: 'The embedded database stopped while it was starting.' })),
  ]);
  const stop = async () => {
    if (child.connected) child.disconnect();
    await ended;
  };
  if ('error' in report) {
    await stop();
    throw new Error(report.error);
  }
  return { url: report.url, ended, stop };
}
