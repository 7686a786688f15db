import type { IngestionOrder } from '@laketender/contracts';
import { RowChecksums, type TableWriter } from '@laketender/engine';
import type { Target } from '@laketender/sources';
import { openTable, typeAt, type TypedColumn } from '@laketender/table-format';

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
