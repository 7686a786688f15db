import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { QUICK_JVM } from '../quick-jvm.ts';
import { Program } from '../service/program.ts';
import { freePort } from '../service/free-port.ts';
import { findProgram } from '../service/servers.ts';

export const CACHE =
  process.env.LAKETENDER_CACHE || join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'laketender');

/** A broker and its makers' own client in one JVM. The program NAME.java starts them, and takes orders over HTTP. */
export class JavaServer {
  readonly folder = mkdtempSync(join(tmpdir(), 'laketender-broker-'));
  private program: Program | undefined;
  private port = 0;

  /** `artifacts` are as GROUP:NAME:VERSION. */
  protected async launch(name: string, artifacts: string[], args: (string | number)[]): Promise<void> {
    this.port = await freePort();
    const java = ['-Xmx512m', ...QUICK_JVM, '-Djava.net.preferIPv4Stack=true'];
    const opens = ['java.nio', 'sun.nio.ch', 'jdk.internal.ref'].map(
      (each) => `--add-opens=java.base/${each}=ALL-UNNAMED`,
    );
    const program = [
      '-cp',
      `${jarsOf(artifacts)}/*`,
      join(import.meta.dirname, `${name}.java`),
      this.port,
      ...args,
    ];
    this.program = new Program(
      findProgram('java'),
      [...java, ...opens, `-Duser.home=${this.folder}`, ...program.map(String)],
      { cwd: this.folder },
    );
    await this.program.prints(/Ready for orders/);
  }

  get pid(): number {
    return this.program!.pid;
  }

  /** Each message is a line: its queue, and its bytes in base64, or nothing for null. A key follows its queue after a colon. */
  protected async order(what: string, fields: object, messages: Message[] = []): Promise<void> {
    const lines = messages.map(
      ({ queue, key, value }) =>
        `${queue}${key === undefined ? '' : `:${Buffer.from(key).toString('base64')}`}${value === null ? '' : ` ${Buffer.from(value).toString('base64')}`}\n`,
    );
    const query = new URLSearchParams(fields as Record<string, string>);
    const answer = await fetch(`http://127.0.0.1:${this.port}/${what}?${query}`, {
      method: 'POST',
      body: lines.join(''),
    });
    const text = await answer.text();
    if (!answer.ok) throw new Error(text);
  }

  async stop(): Promise<void> {
    await this.program?.dispose();
    rmSync(this.folder, { recursive: true, force: true });
  }
}

export interface Message {
  queue: number;
  /** Only for Kafka. */
  key?: string | Buffer;
  value: string | Buffer | null;
}

/** The folder that holds these artifacts, given as GROUP:NAME:VERSION, and their dependencies. */
export function jarsOf(artifacts: string[]): string {
  const folder = join(CACHE, 'servers', artifacts[0]!.replaceAll(':', '-'));
  if (existsSync(folder)) return folder;
  mkdirSync(join(CACHE, 'servers'), { recursive: true });
  const draft = mkdtempSync(`${folder}-`);
  const coordinates = (artifact: string): string =>
    ['groupId', 'artifactId', 'version']
      .map((tag, i) => `<${tag}>${artifact.split(':')[i]}</${tag}>`)
      .join('');
  const dependencies = artifacts.map((each) => `<dependency>${coordinates(each)}</dependency>`).join('');
  writeFileSync(
    join(draft, 'pom.xml'),
    `<project><modelVersion>4.0.0</modelVersion>${coordinates('test:server:1')}<dependencies>${dependencies}</dependencies></project>`,
  );
  const goal = ['dependency:copy-dependencies', '-DoutputDirectory=.', '-DincludeScope=runtime'];
  execFileSync(findProgram('mvn'), ['--batch-mode', '--quiet', ...goal], {
    cwd: draft,
    stdio: ['ignore', 2, 2],
  });
  renameSync(draft, folder);
  return folder;
}
