import type { NewJobBody } from '@laketender/contracts/job-requests';
import type { Job, JobState, LogLine } from '@laketender/contracts/jobs';
import type { Page } from '@laketender/contracts/paging';
import type { Problem } from '@laketender/contracts/problem';
import type { Answer } from '@laketender/contracts/queries';
import type { NewTableBody, Table } from '@laketender/contracts/tables';
import { expect } from 'vitest';
import { eventually, type Program } from './program.ts';

export const NO_LOCK = { provider: 'none' } as const;

/** Calls the REST API as one token. */
export class Client {
  constructor(
    readonly url: string,
    readonly token: string | undefined,
  ) {}

  /** Follows the sign-in link that a server prints. */
  static async of(server: Program, timeout?: number): Promise<Client> {
    const [, url = '', token] = await server.prints(/Sign in: (\S+)\/#token=(\S+)\n/, timeout);
    return new Client(url, token);
  }

  as(token: string | undefined): Client {
    return new Client(this.url, token);
  }

  async send<T = Problem>(
    method: string,
    path: string,
    body?: unknown,
    headers: Record<string, string> = {},
  ) {
    const response = await fetch(`${this.url}/api/v1${path}`, {
      method,
      headers: {
        ...(this.token !== undefined && { authorization: `Bearer ${this.token}` }),
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...headers,
      },
      body: typeof body === 'string' ? body : JSON.stringify(body),
    });
    const text = await response.text();
    return { status: response.status, headers: response.headers, body: (text && JSON.parse(text)) as T };
  }

  async expecting<T>(status: number, ...request: Parameters<Client['send']>): Promise<T> {
    const answer = await this.send<T>(...request);
    expect(answer.status, JSON.stringify(answer.body)).toBe(status);
    return answer.body;
  }

  get<T>(path: string): Promise<T> {
    return this.expecting(200, 'GET', path);
  }

  /** Every item of a list, fetched in pages of `limit`. */
  async all<T>(path: string, limit = 100): Promise<T[]> {
    const items: T[] = [];
    for (let cursor: string | null = ''; cursor !== null;) {
      const page: Page<T> = await this.get(
        `${path}${path.includes('?') ? '&' : '?'}limit=${limit}&cursor=${cursor}`,
      );
      items.push(...page.items);
      cursor = page.next;
    }
    return items;
  }

  query(sql: string): Promise<Answer> {
    return this.expecting(200, 'POST', '/query', { sql });
  }

  /** A client with a new token of this name and role. */
  async issue(name: string, role: string): Promise<Client> {
    return this.as((await this.expecting<{ token: string }>(201, 'POST', '/tokens', { name, role })).token);
  }

  register(table: NewTableBody): Promise<Table> {
    return this.expecting(201, 'POST', '/tables', { name: crypto.randomUUID(), ...table });
  }

  submit(table: Table, request: NewJobBody, headers?: Record<string, string>): Promise<Job> {
    return this.expecting(202, 'POST', `/tables/${table.id}/jobs`, request, headers);
  }

  compact(table: Table, headers?: Record<string, string>): Promise<Job> {
    return this.submit(table, { service: 'compaction' }, headers);
  }

  async run(table: Table, request: NewJobBody): Promise<Job> {
    return this.finished(await this.submit(table, request));
  }

  cancel({ id }: Job): Promise<Job> {
    return this.expecting(202, 'POST', `/jobs/${id}/cancel`);
  }

  logOf({ id }: Job, limit?: number): Promise<LogLine[]> {
    return this.all(`/jobs/${id}/log`, limit);
  }

  async jobOnce({ id }: Job, holds: (job: Job) => boolean): Promise<Job> {
    const unfinished: JobState[] = ['queued', 'running'];
    const job = await eventually(async () => {
      const job = await this.get<Job>(`/jobs/${id}`);
      if (!holds(job) && unfinished.includes(job.state)) throw new Error(`Still ${JSON.stringify(job)}`);
      return job;
    });
    expect(holds(job), JSON.stringify(job)).toBe(true);
    return job;
  }

  finished(job: Job): Promise<Job> {
    return this.jobOnce(job, ({ finishedAt }) => finishedAt !== null);
  }
}
