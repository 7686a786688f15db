import { isDeepStrictEqual } from 'node:util';
import { openLocalFile } from '@laketender/storage/local/local-file';
import { reusingAllocator } from '@laketender/storage/storage';
import type { Field } from '@laketender/table-format/avro/table-schema';
import { readFileLayout, type CodecName } from '@laketender/table-format/parquet/thrift';
import { parquetSchemaOf } from '../parquet/parquet-schema.ts';
import { ParquetWriter } from '../parquet/parquet-writer.ts';
import type { ThreadJob } from '../threads/job.ts';
import { ChunkReader, ownFormOf } from './chunk-reader.ts';
import { blocksOf } from './local-bytes.ts';
import type { MovedChunk } from './move-columns.ts';
import { footerBoundsOf } from './value-range.ts';

export interface FileToAssemble {
  path: string;
  fields: Field[];
  codec: CodecName;
  groups: { rows: number; chunks: MovedChunk[] }[];
  footer: Record<string, string>;
}

/** Lays chunks out as a Parquet file. `isRight` says whether it reads back with each of them, byte for byte. */
export const ASSEMBLE_FILE: ThreadJob<FileToAssemble, { size: number; isRight: boolean }> = {
  name: 'assemble a file',
  run: async (file) => ({ size: await write(file), isRight: await hasItsChunks(file) }),
};

async function write({ path, fields, codec, groups, footer }: FileToAssemble): Promise<number> {
  const schema = parquetSchemaOf(fields);
  const allocate = reusingAllocator();
  const writer = new ParquetWriter(path, schema, codec);
  try {
    for (const { rows, chunks } of groups) {
      for (const [i, { extents, summary, range }] of chunks.entries()) {
        const statistics = { nullCount: range.nullCount, bounds: footerBoundsOf(schema.leaves[i]!, range) };
        await writer.copyChunk(blocksOf(extents, allocate), () => summary, statistics, rows);
      }
    }
    return await writer.finish(footer);
  } finally {
    await writer.close();
  }
}

/** Finds each chunk by the file's own footer, as a reader will. */
async function hasItsChunks({ path, fields, groups }: FileToAssemble): Promise<boolean> {
  const file = await openLocalFile(path);
  const { rowGroups } = await readFileLayout(file).finally(() => file.close());
  const { leaves } = parquetSchemaOf(fields);
  const found = rowGroups.map(({ rows, chunks }) => [
    rows,
    chunks.map((chunk, i) => {
      const stored = { ...chunk, path, name: path, rows, form: ownFormOf(leaves[i]!) };
      return [new ChunkReader(stored, leaves[i]!).check(0).crc, chunk.valueCount];
    }),
  ]);
  const expected = groups.map(({ rows, chunks }) => [
    rows,
    chunks.map(({ crc, summary }) => [crc, summary.valueCount]),
  ]);
  return isDeepStrictEqual(found, expected);
}
