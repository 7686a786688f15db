import { DamagedFileError } from '@laketender/common/errors';
import { fileNameOf, joinPath, withFile } from '@laketender/storage/storage';
import { isMetaField, type Field } from '@laketender/table-format/avro/table-schema';
import { scanLogFile } from '@laketender/table-format/log/log-block';
import { stageLog, type BlockGroup, type GroupedBlock } from '../decode/stage-log.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { parquetScan } from '../duckdb/sql.ts';
import { conformColumns } from '../merge/conform.ts';
import { avroBlockSource } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';

const IMAGES = ['before', 'after'];

/**
 * Returns the blocks of a write's change data files. Returns null unless they hold whole before and after
 * images, as they do by default, under the names that the columns have now.
 */
export async function captureBlocksOf(
  shape: TableShape,
  partition: string,
  paths: string[],
): Promise<GroupedBlock[] | null> {
  const { storage, config } = shape.table;
  if (config.properties.get('hoodie.datasource.write.drop.partition.columns') === 'true') return null;
  const blocks: GroupedBlock[] = [];
  let group: BlockGroup | undefined;
  for (const path of paths.map((each) => joinPath(partition, fileNameOf(each)))) {
    // A cleaner can delete the change data files before the slices that show the same changes.
    if (!(await storage.stat(path))) return null;
    const scan = await withFile(storage, path, scanLogFile);
    if (scan.torn.length > 0 || scan.blocks.length === 0)
      throw new DamagedFileError(storage.describe(path), 'a block of changes is torn');
    for (const found of scan.blocks) {
      const block = { ...found, type: 'avro' as const, path, instant: found.header.instant ?? '' };
      if (shape.columnNames.movedVersionAt(block.instant) !== null) return null;
      const { fields } = avroBlockSource(shape, block);
      const isWhole =
        found.type === 'cdc' && IMAGES.every((name) => fields.some((field) => field.name === name));
      if (!isWhole || found.header.schema !== (blocks[0] ?? found).header.schema) return null;
      blocks.push({ ...block, group: (group ??= { fields, isPartial: false, isParquet: false }) });
    }
  }
  return blocks.length > 0 ? blocks : null;
}

/** A query for `before` and `after`, in the table's schema. */
export async function capturedChanges(
  db: DuckDbSession,
  shape: TableShape,
  blocks: GroupedBlock[],
): Promise<string> {
  const source = avroBlockSource(shape, blocks[0]!);
  const { groups } = await stageLog(db, shape.table.storage, [blocks], 0);
  const fields = shape.schema.fields.filter(({ name }) => !isMetaField(name));
  const images = IMAGES.map((name): Field => ({
    name,
    type: { kind: 'record', fields },
    nullable: true,
    valueBranch: 1,
    default: null,
  }));
  const [before, after] = conformColumns({ ...source, widenedBy: 'hudi' }, images);
  const files = [...groups.values()].flatMap((group) => group.files);
  return `SELECT ${before} AS before, ${after} AS after FROM ${parquetScan(files, source.fields.length + 1)}`;
}
