import type { TableConfig } from './table-config.ts';

const MODEL = 'org.apache.hudi.common.model';

/** The payload classes for which the engine's merge has a rule. */
const KNOWN_PAYLOAD_CLASSES = [
  `${MODEL}.OverwriteWithLatestAvroPayload`,
  `${MODEL}.DefaultHoodieRecordPayload`,
  `${MODEL}.EventTimeAvroPayload`,
  `${MODEL}.PartialUpdateAvroPayload`,
  `${MODEL}.OverwriteNonDefaultsWithLatestAvroPayload`,
  `${MODEL}.AWSDmsAvroPayload`,
  'org.apache.hudi.payload.AWSDmsAvroPayload',
  `${MODEL}.debezium.PostgresDebeziumAvroPayload`,
  `${MODEL}.debezium.MySqlDebeziumAvroPayload`,
];
const STRATEGY_PROPERTIES = ['hoodie.record.merge.strategy.id', 'hoodie.compaction.record.merger.strategy'];
const BUILT_IN_STRATEGIES = [
  'eeb8d96f-b1e4-49fd-bbf8-28ac514178e5',
  'ce9acb64-bde0-424c-9b91-f6ebba25356d',
  '00000000-0000-0000-0000-000000000000',
];

/**
 * Names the table's payload class or record merger if it does not ship with Hudi, or is unknown to us.
 * Returns null otherwise.
 */
export function customMergeOf({ properties, version, features }: TableConfig): string | null {
  const property = (key: string): string | undefined => properties.get(key)?.trim() || undefined;
  const payload = property('hoodie.compaction.payload.class');
  if (payload !== undefined && !KNOWN_PAYLOAD_CLASSES.includes(payload))
    return `the payload class ${payload}`;
  if (
    features.merge.replacesBuiltInPayloads &&
    property('hoodie.record.merge.mode')?.toUpperCase() === 'CUSTOM'
  )
    return `the merge mode CUSTOM on table version ${version}`;
  const strategy = STRATEGY_PROPERTIES.map(property).find((id) => id && !BUILT_IN_STRATEGIES.includes(id));
  return strategy === undefined ? null : `the record merger ${strategy}`;
}

/**
 * Returns the payload class that the table was created with. Table version 9 stores one of Hudi's own classes
 * under another property.
 */
export function payloadClassOf({ properties }: TableConfig): string | null {
  const name =
    properties.get('hoodie.compaction.payload.class') ?? properties.get('hoodie.table.legacy.payload.class');
  return name?.trim() || null;
}
