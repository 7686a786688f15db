import { INDEX_TYPES, indexTypeNamed, WRITER_ENGINES } from '@laketender/contracts/writer-profile';
import type { Writer } from '@laketender/contracts/writers';
import { zoneOffsets } from '@laketender/table-format/timeline/time-zones';
import { UnprocessableEntityException } from '@nestjs/common';

/**
 * Refuses an unknown engine, index or time zone. A misspelt engine or index would silently be treated as
 * Spark's default. An engine or index that is already `stored` is accepted.
 */
export function checkWriter({ engine, index, timezone }: Writer, stored: Writer = {}): void {
  if (timezone !== undefined) zoneOffsets(timezone);
  if (
    engine !== stored.engine &&
    engine !== undefined &&
    !WRITER_ENGINES.some((name) => name === engine.toLowerCase())
  )
    throw unknown('engine', engine, WRITER_ENGINES);
  if (index !== stored.index && index !== undefined && indexTypeNamed(index) === null)
    throw unknown('index', index, INDEX_TYPES);
}

function unknown(field: string, value: string, known: readonly string[]): Error {
  return new UnprocessableEntityException(
    `writer.${field}: ${JSON.stringify(value)} is not known. Use one of ${known.join(', ')}.`,
  );
}
