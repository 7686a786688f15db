import type pg from 'pg';

/** The two-way COPY stream over which a server replicates. */
export interface CopyChannel {
  onData(receive: (chunk: Buffer) => void): void;
  send(chunk: Buffer): void;
  pause(): void;
  resume(): void;
}

/**
 * Our only use of the internals of `pg`, which has no API for replication. pg-logical-replication uses the
 * same ones, but we cannot use its client, whose acknowledgement can skip a transaction.
 */
export function copyChannelOf(client: pg.Client): CopyChannel {
  const connection = client.connection as pg.Connection & { sendCopyFromChunk(chunk: Buffer): void };
  return {
    onData: (receive) => void connection.on('copyData', ({ chunk }: { chunk: Buffer }) => receive(chunk)),
    send: (chunk) => connection.sendCopyFromChunk(chunk),
    pause: () => void connection.stream.pause(),
    resume: () => void connection.stream.resume(),
  };
}
