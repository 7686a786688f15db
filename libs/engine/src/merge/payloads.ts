import type { DataType, Field } from '@laketender/table-format/avro/table-schema';
import { text } from '../duckdb/sql.ts';
import { defaultLiteral } from './conform.ts';
import { decide, greater, Outcome, type Fill, type Row, type Version } from './merge-rule.ts';

/** A payload class that ships with Hudi, as table versions 6 and 8 run it. */
export interface Payload {
  /** The column and the value, in any letter case, that mark a row as a delete. */
  deleteMarker?: [column: string, value: string];
  /** Columns without which Hudi itself fails. */
  needs?: string[];
  /** The class's `combineAndGetUpdateValue`, for an incoming version that has columns. */
  combine(stored: Version, incoming: Version, ordering: StoredIsNewer): string;
  fill?: Fill;
}

/** Whether the stored version's ordering field is greater than the incoming one's. */
interface StoredIsNewer {
  /** With both values read from the rows. */
  byField: string;
  /** With the incoming value taken from the payload, and only if both are of one Java class. */
  byPayload: string;
}

const TOAST_MARKER = '__debezium_unavailable_value';

const { later, earlier, laterFilled, earlierFilled } = Outcome;
const DEBEZIUM_DELETE: Payload['deleteMarker'] = ['_change_operation_type', 'd'];
const MODEL = 'org.apache.hudi.common.model';

const DMS: Payload = { deleteMarker: ['Op', 'd'], needs: ['Op'], combine: () => String(later) };

export const OVERWRITE_WITH_LATEST: Payload = { combine: () => String(later) };

export const PARTIAL_UPDATE: Payload = {
  combine: (_, incoming, { byPayload }) =>
    decide(
      [
        [incoming.isDelete, later],
        [byPayload, earlierFilled],
      ],
      laterFilled,
    ),
  fill: { isGap: (field, winner) => `${winner.column(field.name)} IS NULL`, keepsLaterMeta: true },
};

const DEFAULT_PAYLOAD: Payload = {
  combine: (_, __, { byField }) => decide([[byField, earlier]], later),
};

export const PAYLOADS = new Map<string, Payload>([
  [`${MODEL}.OverwriteWithLatestAvroPayload`, OVERWRITE_WITH_LATEST],
  [`${MODEL}.DefaultHoodieRecordPayload`, DEFAULT_PAYLOAD],
  [
    `${MODEL}.EventTimeAvroPayload`,
    {
      combine: (_, incoming, { byField }) =>
        decide(
          [
            [incoming.isDelete, later],
            [byField, earlier],
          ],
          later,
        ),
    },
  ],
  [`${MODEL}.PartialUpdateAvroPayload`, PARTIAL_UPDATE],
  [
    `${MODEL}.OverwriteNonDefaultsWithLatestAvroPayload`,
    {
      combine: (_, incoming) => decide([[incoming.isDelete, later]], laterFilled),
      fill: { isGap: equalsDefault, keepsLaterMeta: false },
    },
  ],
  [`${MODEL}.AWSDmsAvroPayload`, DMS],
  ['org.apache.hudi.payload.AWSDmsAvroPayload', DMS],
  [
    `${MODEL}.debezium.MySqlDebeziumAvroPayload`,
    {
      deleteMarker: DEBEZIUM_DELETE,
      needs: ['_event_seq'],
      // Unlike everywhere else, the stored version wins a tie.
      combine: (stored, incoming) =>
        decide([[`${binlogPlace(stored)} >= ${binlogPlace(incoming)}`, earlier]], later),
    },
  ],
  [
    `${MODEL}.debezium.PostgresDebeziumAvroPayload`,
    {
      deleteMarker: DEBEZIUM_DELETE,
      needs: ['_event_lsn'],
      combine: (stored, incoming) =>
        decide(
          [
            [greater(stored.column('_event_lsn'), incoming.column('_event_lsn')), earlier],
            [incoming.isDelete, later],
          ],
          laterFilled,
        ),
      fill: markerFill(TOAST_MARKER, ['string', 'bytes']),
    },
  ],
]);

/** Values that equal the marker were left out by the source, and stay as they were. */
export function markerFill(marker: string, kinds: DataType['kind'][]): Fill {
  return {
    keepsLaterMeta: false,
    isGap({ name, type }, winner) {
      if (!kinds.includes(type.kind)) return undefined;
      return `${winner.column(name)} = ${type.kind === 'bytes' ? `encode(${text(marker)})` : text(marker)}`;
    },
  };
}

function equalsDefault(field: Field, winner: Row): string | undefined {
  if ((field.default ?? null) === null) return `${winner.column(field.name)} IS NULL`;
  // Hudi compares Java objects, and neither an enum nor a string in a union is a Java `String`.
  if (field.type.kind === 'enum' || (field.type.kind === 'string' && field.valueBranch !== null))
    return undefined;
  const literal = defaultLiteral(field);
  return literal && `${winner.column(field.name)} = ${literal}`;
}

/** `_event_seq` is the binlog's file number and position, joined by a dot. */
function binlogPlace(row: Row): string {
  return `CAST(string_split(${row.column('_event_seq')}, '.')[1:2] AS BIGINT[])`;
}
