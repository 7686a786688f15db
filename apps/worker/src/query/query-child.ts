import { fork, type ChildProcess } from 'node:child_process';
import { on } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { queryReportSchema, type QueryMessage, type QueryResult } from '@laketender/contracts/query-work';
import { environmentWithoutSecrets } from '../child.ts';

/**
 * A query process. If anything goes wrong with an order, the process is ended and its scratch files deleted.
 */
export class QueryChild {
  private readonly process: ChildProcess;
  private readonly gone: Promise<void>;

  constructor(program: string, scratchFolder: string) {
    const folder = mkdtempSync(join(scratchFolder, 'process-'));
    const env = { ...environmentWithoutSecrets(), TMPDIR: folder };
    this.process = fork(program, { env, execArgv: [], stdio: ['ignore', 2, 2, 'ipc'] });
    this.gone = new Promise((resolve) => this.process.on('close', resolve).on('error', resolve)).then(() =>
      rm(folder, { recursive: true, force: true }),
    );
  }

  get isAlive(): boolean {
    return this.process.connected && !this.process.killed;
  }

  /** Runs one order. If `signal` aborts, rejects with the abort reason. */
  async run(
    message: QueryMessage,
    lookUp: (names: string[]) => Promise<QueryMessage>,
    signal: AbortSignal,
  ): Promise<QueryResult> {
    const died = new AbortController();
    const onClose = (): void =>
      died.abort(new Error('The process of the query died, as happens when memory runs out.'));
    this.process.once('close', onClose);
    const ended = AbortSignal.any([signal, died.signal]);
    try {
      const reports = on(this.process, 'message', { signal: ended });
      this.send(message);
      for await (const [received] of reports) {
        const report = queryReportSchema.parse(received);
        if ('names' in report) this.send(await lookUp(report.names));
        else {
          // A process that hit a limit may not free its memory, so it is not reused.
          if (report.result.kind === 'error' && report.result.cause === 'limit') await this.end();
          return report.result;
        }
      }
      throw new Error('The process of the query gave no result.');
    } catch (error) {
      const cause: unknown = ended.aborted ? ended.reason : error;
      await this.end();
      throw cause;
    } finally {
      this.process.off('close', onClose);
    }
  }

  end(): Promise<void> {
    this.process.kill('SIGKILL');
    return this.gone;
  }

  /** A send fails only when the process has died, and the `close` event reports that. */
  private send(message: QueryMessage): void {
    this.process.send(message, () => undefined);
  }
}
