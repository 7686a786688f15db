import type { Field } from '@laketender/table-format/avro/table-schema';
import { encodePageHeader, type PageHeader } from '@laketender/table-format/parquet/thrift';
import { loadCodecs } from '../parquet/codecs.ts';
import { parquetSchemaOf } from '../parquet/parquet-schema.ts';
import { ParquetWriter, summaryOf } from '../parquet/parquet-writer.ts';
import type { ThreadJob } from '../threads/job.ts';
import { ChunkReader, type StoredChunk } from './chunk-reader.ts';

export interface ColumnsToInflate {
  path: string;
  fields: Field[];
  /** Each row group's chunk of each of the fields' leaves. They must have the form of a base file's. */
  groups: StoredChunk[][];
}

/** Copies some columns into a scratch file, with their pages checked and decompressed. It must have a thread to itself. */
export const INFLATE_COLUMNS: ThreadJob<ColumnsToInflate, void> = {
  name: 'inflate columns',
  async run({ path, fields, groups }) {
    await loadCodecs(groups.flat().map(({ codec }) => codec));
    const schema = parquetSchemaOf(fields);
    const writer = new ParquetWriter(path, schema, 'UNCOMPRESSED');
    try {
      for (const [i, chunk] of groups.flatMap((chunks) => [...chunks.entries()])) {
        const pages: { header: PageHeader; headerLength: number }[] = [];
        const reader = new ChunkReader(chunk, schema.leaves[i]!);
        await writer.copyChunk(uncompressed(reader, pages), () => summaryOf(pages), undefined, chunk.rows);
      }
      await writer.finish();
    } finally {
      await writer.close();
    }
  },
};

function* uncompressed(
  reader: ChunkReader,
  pages: { header: PageHeader; headerLength: number }[],
): Generator<Uint8Array> {
  for (const { header: stored, body } of reader.decompressed()) {
    const header = { ...stored, storedSize: body.length, crc: undefined };
    const bytes = encodePageHeader(header);
    pages.push({ header, headerLength: bytes.length });
    yield bytes;
    yield body;
  }
}
