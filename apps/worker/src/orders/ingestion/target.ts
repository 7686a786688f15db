import type { IngestionOrder } from '@laketender/contracts/ingestion-work';
import { RowChecksums } from '@laketender/engine/compare/row-checksums';
import type { TableWriter } from '@laketender/engine/write/table-writer';
import type { Target } from '@laketender/sources/database/target';
import type { TypedColumn } from '@laketender/table-format/record/change';
import { typeAt } from '@laketender/table-format/record/key-generator';
import { openTable } from '@laketender/table-format/table/hudi-table';

/** What a stream may know and ask of the table that it is written to. */
export function targetOf(writer: TableWriter, order: IngestionOrder, declared: TypedColumn[]): Target {
  const { recordKeyFields, partitionFields, orderingFields } = writer.destination.config;
  return {
    key: recordKeyFields,
    required: [...recordKeyFields, ...partitionFields, ...orderingFields],
    orderedAsText: orderingFields.filter(
      (name) => typeAt(writer.destination.schema.fields, name)?.kind === 'string',
    ),
    request: order.request,
    async readChecksums(options) {
      const table = await openTable(order.path, order.writer);
      return RowChecksums.read(writer.db, table, writer.destination, {
        ...options,
        stream: order.id,
        declared,
      });
    },
  };
}
