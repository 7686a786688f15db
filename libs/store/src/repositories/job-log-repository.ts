import type { LogLine } from '@laketender/contracts/jobs';
import type { JobLogLine } from '../generated/client.ts';
import type { Db } from '../sql/statements.ts';
import { withoutSecrets } from '../text/redaction.ts';
import { storable } from '../text/storable.ts';
import type { Attempt } from './job-repository.ts';
import { Repository } from './repository.ts';

// A long log keeps its start, which says what was run, and its end, which says how that went.
const HEAD_LINES = 1000;
const TAIL_LINES = 4000;
const LINE_LENGTH = 2000;

/** The logs of jobs. A log is deleted with its job. */
export class JobLogRepository extends Repository {
  /** Continues a job's log after the lines of its earlier attempts. */
  async writerFor(attempt: Pick<Attempt, 'id' | 'attempts'>): Promise<LogWriter> {
    if (attempt.attempts === 1) return new LogWriter(this.db, attempt, 0);
    const { _max } = await this.db.jobLogLine.aggregate({
      where: { jobId: attempt.id },
      _max: { number: true },
    });
    return new LogWriter(this.db, attempt, _max.number ?? 0);
  }

  async read(jobId: string, after: number, limit: number): Promise<LogLine[]> {
    const lines = await this.db.jobLogLine.findMany({
      where: { jobId, number: { gt: after } },
      orderBy: { number: 'asc' },
      take: limit,
    });
    return lines.map(({ number, attempt, at, text }) => ({ number, attempt, at: at.toISOString(), text }));
  }
}

/** Gathers lines in bounded memory, and stores them in batches. */
export class LogWriter {
  private unsaved: JobLogLine[] = [];

  constructor(
    private readonly db: Db,
    private readonly attempt: Pick<Attempt, 'id' | 'attempts'>,
    private last: number,
  ) {}

  add(line: string): void {
    const message = withoutSecrets(line);
    const text = storable(message.length > LINE_LENGTH ? `${message.slice(0, LINE_LENGTH - 1)}…` : message);
    const { id: jobId, attempts: attempt } = this.attempt;
    this.unsaved.push({ jobId, attempt, number: ++this.last, at: new Date(), text });
    if (this.unsaved.length > HEAD_LINES + 2 * TAIL_LINES) this.dropMiddle();
  }

  /** If this fails, the next call stores the same lines. */
  async flush(): Promise<void> {
    if (this.unsaved.length === 0) return;
    this.dropMiddle();
    const { last } = this;
    await this.db.jobLogLine.createMany({ data: [...this.unsaved], skipDuplicates: true });
    this.unsaved = this.unsaved.filter(({ number }) => number > last);
    if (last <= HEAD_LINES + TAIL_LINES) return;
    await this.db.jobLogLine.deleteMany({
      where: { jobId: this.attempt.id, number: { gt: HEAD_LINES, lte: last - TAIL_LINES } },
    });
  }

  private dropMiddle(): void {
    this.unsaved = this.unsaved.filter(
      ({ number }) => number <= HEAD_LINES || number > this.last - TAIL_LINES,
    );
  }
}
