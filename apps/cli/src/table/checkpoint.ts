import { LaketenderError, messageOf } from '@laketender/common/errors';
import { isInstantTime } from '@laketender/table-format/timeline/instant-time';

const TIMEOUT_MS = 30_000;

/** A consumer's checkpoint on a Laketender server, which holds the table's cleaning back. */
export class RemoteCheckpoint {
  private expiresInHours: number | undefined;

  constructor(private readonly url: string) {}

  /** Returns the checkpoint's instant, or undefined if the consumer is new. */
  async read(): Promise<string | undefined> {
    const answer = await this.call('GET');
    if (!answer) return undefined;
    this.expiresInHours =
      Math.round((Date.parse(answer.expiresAt) - Date.parse(answer.updatedAt)) / 3_600_000) || undefined;
    return answer.instant;
  }

  /** Saving the same instant again keeps the consumer from expiring. */
  async save(instant: string): Promise<void> {
    if (isInstantTime(instant)) await this.call('PUT', { instant, expiresInHours: this.expiresInHours });
  }

  private async call(
    method: 'GET' | 'PUT',
    body?: object,
  ): Promise<Record<'instant' | 'expiresAt' | 'updatedAt', string> | undefined> {
    try {
      const response = await fetch(this.url, {
        method,
        headers: {
          authorization: `Bearer ${process.env.LAKETENDER_TOKEN ?? ''}`,
          ...(body && { 'content-type': 'application/json' }),
        },
        body: JSON.stringify(body),
        redirect: 'error',
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      if (response.status === 404 && method === 'GET') return undefined;
      const answer = (await response.json()) as Record<
        'instant' | 'expiresAt' | 'updatedAt' | 'detail',
        string
      >;
      if (!response.ok) throw new Error(`${response.status}: ${answer.detail}`);
      return answer;
    } catch (cause) {
      const reason = messageOf(cause instanceof Error && cause.cause ? cause.cause : cause);
      throw new LaketenderError(`Cannot ${body ? 'save' : 'read'} the checkpoint at ${this.url}: ${reason}`, {
        cause,
      });
    }
  }
}
