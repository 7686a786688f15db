import type { fetchV17 } from '@platformatic/kafka';
import type { Fetched } from '../messages/queue-stream.ts';

const [IS_TRANSACTIONAL, IS_CONTROL] = [0x10, 0x20];
const EMPTY = Buffer.alloc(0);

/**
 * Returns the committed messages of a fetch response. A broker sends whole batches, including those of
 * aborted transactions. An aborted transaction lasts until its producer's next control marker.
 */
export function committedMessages(
  { records: batches = [], abortedTransactions }: fetchV17.FetchResponsePartition,
  from: bigint,
): Pick<Fetched, 'messages' | 'next'> {
  const aborted = (abortedTransactions ?? []).toSorted((a, b) => Number(b.firstOffset - a.firstOffset));
  const aborting = new Set<bigint>();
  const messages: Fetched['messages'] = [];
  let next = from;
  for (const { firstOffset, lastOffsetDelta, attributes, producerId, records } of batches) {
    const last = firstOffset + BigInt(lastOffsetDelta);
    while (aborted.length > 0 && aborted.at(-1)!.firstOffset <= last) aborting.add(aborted.pop()!.producerId);
    if (last >= next) next = last + 1n;
    if (attributes & IS_CONTROL) aborting.delete(producerId);
    if (attributes & IS_CONTROL || (attributes & IS_TRANSACTIONAL && aborting.has(producerId))) continue;
    for (const { offsetDelta, key, value } of records) {
      const offset = firstOffset + BigInt(offsetDelta);
      if (offset >= from) messages.push({ offset, key: keyOf(key, value), value: value ?? EMPTY });
    }
  }
  return { messages, next };
}

/**
 * Only a null value is a tombstone. The key of an empty value is dropped, so that it is not taken for one.
 */
function keyOf(key: Buffer | null, value: Buffer | null): Buffer | undefined {
  return key?.length && value?.length !== 0 ? key : undefined;
}
