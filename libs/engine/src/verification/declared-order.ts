import type { TableConfig } from '@laketender/table-format/properties/table-config';

/**
 * Which of a key's rows wins, as far as every Hudi release and engine agrees. With `either`, all that is
 * certain is that the last row wins if it also has the greatest ordering value. With `unknown`, a payload
 * class orders by columns of its own.
 */
export type DeclaredOrder = 'greatest' | 'last' | 'either' | 'unknown';

/** Reads the table's properties itself, so that it does not repeat a mistake of the merge rules. */
export function declaredOrderOf({ features: { merge }, properties }: TableConfig): DeclaredOrder {
  const mode = properties.get('hoodie.record.merge.mode')?.trim().toUpperCase();
  const payload = properties.get('hoodie.compaction.payload.class')?.trim() ?? '';
  if (merge.replacesBuiltInPayloads) return mode === 'COMMIT_TIME_ORDERING' ? 'last' : 'greatest';
  if (payload.includes('.debezium.')) return 'unknown';
  if (/\.(DefaultHoodieRecord|EventTimeAvro)Payload$/.test(payload))
    return !merge.storesMergeMode || mode === 'EVENT_TIME_ORDERING' ? 'greatest' : 'either';
  const overwrites = payload === '' || payload.endsWith('.OverwriteWithLatestAvroPayload');
  return merge.storesMergeMode && mode === 'COMMIT_TIME_ORDERING' && overwrites ? 'last' : 'either';
}
