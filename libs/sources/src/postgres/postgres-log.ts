import type { PostgresSource } from '@laketender/contracts/ingestion-sources';
import type { InputRow, TypedColumn } from '@laketender/table-format/record/change';
import pg from 'pg';
import { PgoutputPlugin, type Pgoutput } from 'pg-logical-replication';
import type { ChangeLog, LogEvent, RowEvent } from '../database/database.ts';
import { LogQueue } from '../database/log-queue.ts';
import { configOf, lsnOf, lsnText } from './connection.ts';
import { copyChannelOf, type CopyChannel } from './copy-channel.ts';
import { parserOf, typeOfPostgres } from './types.ts';

/**
 * The interval of status reports. It is well within `wal_sender_timeout`, which runs even while reading is
 * paused.
 */
const STATUS_EVERY_MS = 5000;
const [DATA, KEEPALIVE] = ['w', 'k'].map((letter) => letter.charCodeAt(0));
const DATA_AT = 25;
const BOUNDARY_BYTES = 100;
const POSTGRES_EPOCH_MS = Date.UTC(2000, 0, 1);

/**
 * Reads PostgreSQL's logical replication stream. The library is used only for parsing, because its own
 * acknowledgement is one past the position, and so can skip a transaction.
 */
export class PostgresLog implements ChangeLog {
  private readonly events: LogQueue<LogEvent>;
  private readonly channel: CopyChannel;
  private readonly plugin = new PgoutputPlugin({ protoVersion: 1, publicationNames: [] });
  private readonly columns = new WeakMap<Pgoutput.MessageRelation, TypedColumn[]>();
  private readonly reporting = setInterval(() => this.report(0n), STATUS_EVERY_MS);
  private transaction: { id: number; commitLsn: string; changes: number } | undefined;

  private constructor(
    private readonly client: pg.Client,
    private received: bigint,
    private readonly key: string[],
  ) {
    this.channel = copyChannelOf(client);
    this.events = new LogQueue(this.channel);
  }

  static async open(
    source: PostgresSource,
    slot: string,
    position: string,
    key: string[],
  ): Promise<PostgresLog> {
    const client = new pg.Client({ ...configOf(source), replication: 'database' } as pg.ClientConfig);
    await client.connect();
    const log = new PostgresLog(client, lsnOf(position), key);
    const fail = (error: Error): void => log.events.fail(error);
    client.on('error', fail);
    log.channel.onData((chunk) => {
      try {
        log.receive(chunk);
      } catch (error) {
        fail(error as Error);
      }
    });
    client
      .query(
        `START_REPLICATION SLOT ${slot} LOGICAL ${lsnText(log.received)} (proto_version '1', publication_names '${slot}')`,
      )
      .then(() => fail(new Error('The server ended the replication.')), fail);
    return log;
  }

  take(waitMs: number): Promise<LogEvent[]> {
    return this.events.take(waitMs);
  }

  acknowledge(position: string): void {
    this.report(lsnOf(position));
    this.report(0n);
  }

  close(): Promise<void> {
    clearInterval(this.reporting);
    this.events.fail(new Error('The log is closed.'));
    // A paused socket would never receive its close event.
    this.channel.resume();
    return this.client.end();
  }

  /**
   * Sends a status update. A server that shuts down waits until the reader has flushed everything, or, if the
   * reader reports no flush position at all (0), only until it has received everything.
   */
  private report(flushed: bigint): void {
    const status = Buffer.alloc(34, 0);
    status.write('r');
    status.writeBigUInt64BE(this.received, 1);
    status.writeBigUInt64BE(flushed, 9);
    status.writeBigInt64BE(BigInt(Date.now() - POSTGRES_EPOCH_MS) * 1000n, 25);
    this.channel.send(status);
  }

  private receive(chunk: Buffer): void {
    if (chunk[0] === DATA) return this.handle(this.plugin.parse(chunk.subarray(DATA_AT)), chunk.length);
    if (chunk[0] !== KEEPALIVE) return;
    if (!this.transaction) this.advanceTo(chunk.readBigUInt64BE(1));
    if (chunk[17]) this.report(0n);
  }

  private handle(message: Pgoutput.Message, bytes: number): void {
    const change = (relation: Pgoutput.MessageRelation, rows: Partial<RowEvent>): void => {
      if (message.tag !== 'insert' && !this.showsKey(relation))
        return this.events.push(
          { kind: 'reset', reason: 'Rows were changed under a replica identity without the key.' },
          bytes,
          true,
        );
      const transaction = this.transaction!;
      const place = `change ${++transaction.changes} of the transaction at ${transaction.commitLsn}`;
      const columns = this.columns.get(relation)!;
      this.events.push({ kind: 'row', place, columns, transaction: transaction.id, ...rows }, bytes, true);
    };
    switch (message.tag) {
      case 'relation':
        return this.recordTable(message);
      case 'begin':
        this.transaction = { id: message.xid >>> 0, commitLsn: message.commitLsn!, changes: 0 };
        return;
      case 'commit':
        this.transaction = undefined;
        return this.advanceTo(lsnOf(message.commitEndLsn!), true);
      case 'insert':
        return change(message.relation, { after: message.new });
      case 'update':
        return change(message.relation, rowsOfUpdate(message));
      case 'delete':
        return change(message.relation, { before: (message.old ?? message.key)! });
      case 'truncate':
        return this.events.push({ kind: 'reset', reason: 'The source table was truncated.' }, bytes, true);
    }
  }

  /**
   * Records a relation's columns, and replaces the library's parsers, which would round times to
   * milliseconds.
   */
  private recordTable(relation: Pgoutput.MessageRelation): void {
    const columns = relation.columns.map(({ name, typeOid, typeMod }) => ({
      name,
      type: typeOfPostgres(typeOid, typeMod),
    }));
    for (const [position, column] of relation.columns.entries())
      column.parser = parserOf(columns[position]!, this.key);
    this.columns.set(relation, columns);
  }

  private showsKey({ replicaIdentity, keyColumns }: Pgoutput.MessageRelation): boolean {
    return replicaIdentity === 'full' || this.key.every((name) => keyColumns.includes(name));
  }

  private advanceTo(lsn: bigint, isCommit = false): void {
    if (lsn <= this.received && !isCommit) return;
    this.received = lsn;
    this.events.push({ kind: 'boundary', position: lsnText(lsn) }, BOUNDARY_BYTES, false);
  }
}

/**
 * The log leaves a large value undefined if the update did not change it. If the value is part of the key,
 * the old key has it.
 */
function rowsOfUpdate({ old, key, new: after }: Pgoutput.MessageUpdate): Partial<RowEvent> {
  const before: InputRow | undefined = old ?? key ?? undefined;
  let isPartial = false;
  for (const name in after) {
    if (after[name] === undefined) after[name] = before?.[name];
    isPartial ||= after[name] === undefined;
  }
  return { before, after, isPartial };
}
