import type { IngestionOrder } from '@laketender/contracts/ingestion-work';
import type { Comparison } from '@laketender/contracts/ingestions';
import { TableWriter } from '@laketender/engine/write/table-writer';
import { OutboundHosts } from '@laketender/security/outbound-hosts';
import { decoderOf, openStream } from '@laketender/sources/open';
import type { Stream } from '@laketender/sources/stream';
import type { TypedColumn } from '@laketender/table-format/record/change';
import { parseColumnType, positionOfColumn } from '@laketender/table-format/record/column-types';
import { Intake } from './intake.ts';
import type { Link } from './link.ts';
import { targetOf } from './target.ts';
import { Throughput } from './throughput.ts';

/** The ingestion's state, which each commit stores. */
interface Checkpoint {
  position: unknown;
  /** The ids of the dead letters that this commit replayed. */
  replayed: string[];
}

const REPORT_EVERY_MS = 1000;
const MAX_BATCH_BYTES = 256 * 1024 * 1024;

/**
 * Loops: reads a batch, and commits it with the source's position. Nothing is read during a commit, and a
 * batch is kept on disk, so memory does not grow with the lag.
 */
export async function runIngestion(order: IngestionOrder, link: Link): Promise<void> {
  const { id, source, settings, lock, memoryBytes } = order;
  const declared = Object.entries(settings.columns ?? {}).map(([name, type]) => ({
    name,
    type: parseColumnType(type),
  }));
  const writer = await TableWriter.open(order.path, {
    ...{ lock, memoryBytes, signal: link.aborting, onProgress: (message) => console.error(message) },
    ...{ timezone: order.writer.timezone, index: order.writer.index, writer: order.writer },
    ...{ buckets: settings.buckets, bucketFields: settings.bucketFields, columns: declared },
  });
  let stream: Stream | undefined;
  try {
    let from = await writer.checkpointOf(id);
    const { position, replayed } = JSON.parse(from ?? '{"position": null, "replayed": []}') as Checkpoint;
    await link.report({ kind: 'resumed', replayed });
    const target = targetOf(writer, order, declared);
    stream = await openStream(source, id, position, new OutboundHosts(order.outboundHosts), target);
    const reading = new Reading(stream, order, link);
    while (!link.stopping.aborted) {
      const intake = new Intake(await writer.newBatch(id), stream.decoder ?? decoderOf(source), link);
      try {
        for (const columns of [declared, stream.columns ?? []]) await intake.batch.adopt(columns);
        if (!(await reading.fill(intake))) return;
        const to = JSON.stringify({
          position: stream.position,
          replayed: intake.replayed,
        } satisfies Checkpoint);
        await reportColumns(writer.destination.schema.fields, intake.batch.schema.fields, stream, link);
        const { instant, records } = await writer.commit(intake.batch, 'upsert', { stream: id, from, to });
        // Nothing was committed: a table that has no columns yet cannot store a position.
        if (instant === null) continue;
        from = to;
        stream.acknowledge();
        await link.report({ kind: 'committed', instant, records, replayed: intake.replayed });
      } finally {
        await intake.batch.close();
      }
    }
  } finally {
    await writer.close();
    await stream?.close();
  }
}

/**
 * Reports new and renamed columns before the commit, so that their masks are in place before their values.
 */
async function reportColumns(
  stored: TypedColumn[],
  written: TypedColumn[],
  { renames = [] }: Stream,
  link: Link,
): Promise<void> {
  const added = written.map(({ name }) => name).filter((name) => positionOfColumn(stored, name) < 0);
  const renamed = renames.flatMap((rename) => {
    const [from, to] = [rename.from, rename.to].map((name) => written[positionOfColumn(written, name)]?.name);
    return from && to && from !== to ? { from, to } : [];
  });
  if (added.length + renamed.length > 0) await link.report({ kind: 'columns', added, renamed });
}

/** Fills batches from the stream, decides when each is due, and reports progress meanwhile. */
class Reading {
  private readonly throughput = new Throughput();
  private dueAt = -Infinity;
  private reportAt = -Infinity;
  private lastComparison: Comparison | undefined;

  constructor(
    private readonly stream: Stream,
    private readonly order: IngestionOrder,
    private readonly link: Link,
  ) {}

  /** Reads into the batch until it is due. Returns false if the ingestion was stopped first. */
  async fill(intake: Intake): Promise<boolean> {
    const { stream, link } = this;
    const { commitSeconds, commitRecords } = this.order.settings;
    let firstAt: number | undefined;
    while (!link.stopping.aborted) {
      const entries = await stream.poll();
      await intake.take(entries);
      this.throughput.add(entries.length);
      const now = performance.now();
      if (intake.count > 0 || stream.hasMoved) firstAt ??= now;
      const isFull = intake.count >= commitRecords || intake.batch.spool.bytes >= MAX_BATCH_BYTES;
      // After a quiet period, new records are committed without waiting for `commitSeconds`.
      const isDue =
        firstAt !== undefined &&
        (now >= firstAt + commitSeconds * 1000 || (entries.length === 0 && now >= this.dueAt));
      const ends = (isFull || isDue || stream.needsCommit === true) && stream.position !== undefined;
      if (now >= this.reportAt || ends)
        await this.report(intake, now - (firstAt ?? now), firstAt === undefined);
      // A batch with replays is committed at once. Only the commit shows whether a replayed record is
      // dropped, and a later update can take values from that row.
      if (!ends && (intake.replayed.length === 0 || stream.position === undefined)) continue;
      this.dueAt = now + commitSeconds * 1000;
      return true;
    }
    return false;
  }

  private async report(intake: Intake, waitedMs: number, isSettled: boolean): Promise<void> {
    const { records, bytes } = await this.stream.lag();
    const lag = {
      records: records === null ? null : records + intake.count,
      bytes,
      seconds: Math.round(waitedMs / 1000),
    };
    const { isCopying, comparisons } = this.stream;
    if (comparisons?.last && comparisons.last !== this.lastComparison)
      await this.link.report({
        kind: 'compared',
        comparison: comparisons.last,
        fulfilled: comparisons.fulfilled,
      });
    this.lastComparison = comparisons?.last;
    const progress = {
      isCopying,
      comparison: comparisons?.running,
      lag,
      recordsPerSecond: this.throughput.perSecond,
    };
    const answer = await this.link.report({
      kind: 'progress',
      progress,
      isSettled,
      wantsReplays: intake.replayed.length === 0,
    });
    await intake.replay(answer);
    this.reportAt = performance.now() + REPORT_EVERY_MS;
  }
}
