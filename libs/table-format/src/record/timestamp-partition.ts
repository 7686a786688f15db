import { UnsupportedError } from '@laketender/common/errors';
import { DateTime, FixedOffsetZone, IANAZone, type Zone } from 'luxon';
import type { DataType } from '../avro/table-schema.ts';
import type { TableConfig } from '../properties/table-config.ts';
import { quoted, RecordError } from './change.ts';
import { TimePattern } from './time-pattern.ts';
import { daysOf, timestampOf } from './values.ts';

// Hudi's timestamp key generator turns a column's value into a time, and formats that as the partition path.

export const TIMESTAMP_PREFIX = 'hoodie.keygen.timebased.';
const OLDER_PREFIX = 'hoodie.deltastreamer.keygen.timebased.';
const DEFAULT_PARSER = 'org.apache.hudi.keygen.parser.HoodieDateTimeParser';

const NANOSECONDS = new Map([
  ['NANOSECONDS', 1n],
  ['MICROSECONDS', 10n ** 3n],
  ['MILLISECONDS', 10n ** 6n],
  ['SECONDS', 10n ** 9n],
  ['MINUTES', 60n * 10n ** 9n],
  ['HOURS', 3600n * 10n ** 9n],
  ['DAYS', 86_400n * 10n ** 9n],
]);
/** The values of `timestamp.type` that fix the unit of a number. */
export const UNITS_OF_TYPES = new Map([
  ['UNIX_TIMESTAMP', 'SECONDS'],
  ['EPOCHMILLISECONDS', 'MILLISECONDS'],
  ['EPOCHMICROSECONDS', 'MICROSECONDS'],
]);

/** Returns one of the generator's settings by the end of its name, such as `output.dateformat`. */
export function timestampSetting({ properties }: TableConfig, name: string): string | undefined {
  const value = properties.get(TIMESTAMP_PREFIX + name) ?? properties.get(OLDER_PREFIX + name);
  return value?.trim() ? value : undefined;
}

export class TimestampPartition {
  private readonly output: TimePattern;
  private readonly timeOf: (text: string | null) => DateTime;

  /**
   * `type` is that of the column, if the table has it yet. `writersZone` is the zone of the writers' JVMs,
   * which Hudi uses where the settings name none.
   */
  constructor(
    private readonly config: TableConfig,
    private readonly column: string,
    type: DataType | undefined,
    private readonly writersZone: string | undefined,
  ) {
    const parser =
      config.properties.get('hoodie.keygen.datetime.parser.class') ??
      timestampSetting(config, 'datetime.parser.class');
    if (parser && parser !== DEFAULT_PARSER) this.refuse(`the parser ${parser} is not supported`);
    this.output = this.patternOf(this.required('output.dateformat'));
    const kind = this.required('timestamp.type');
    const readsText = kind === 'DATE_STRING' || kind === 'MIXED';
    const isText = type ? type.kind === 'string' : readsText;
    if (isText && !readsText) this.refuse(`the type ${kind} does not read strings`);
    this.timeOf = isText ? this.textReader() : this.countReader(kind, type ?? { kind: 'long' });
  }

  /** Returns the partition path for the text of a column's value, before any escaping. */
  pathOf(text: string | null): string {
    const time = this.timeOf(text);
    if (time.isValid && time.year >= 1 && time.year <= 9999) return this.output.format(time);
    throw new RecordError(
      `The column ${this.column}: the table's key generator cannot read ${quoted(text ?? 'null')} as a time.`,
    );
  }

  private textReader(): (text: string | null) => DateTime {
    const delimiter = timestampSetting(this.config, 'input.dateformat.list.delimiter.regex') ?? ',';
    if (!/^[,;#]$/.test(delimiter)) this.refuse(`the delimiter ${delimiter} is not supported`);
    const patterns = this.required('input.dateformat')
      .split(delimiter)
      .map((each) => this.patternOf(each.trim()));
    const inputZone = this.zoneOf('input');
    const outputZone = this.zoneOf('output') ?? inputZone;
    // Without any zone, a time keeps the hour that its text shows.
    const needsZone = (outputZone || this.output.hasOffset) && patterns.some(({ hasOffset }) => !hasOffset);
    const zone = inputZone ?? (needsZone ? this.zoneOfWriters('input') : FixedOffsetZone.utcInstance);
    // Hudi takes null for the first millisecond of 1970.
    const ofNull = patterns[0]!.format(DateTime.fromMillis(1, { zone: inputZone ?? outputZone ?? 'utc' }));
    return (text) => {
      const time = patterns
        .map((pattern) => pattern.parse(text ?? ofNull, zone))
        .find((each) => each !== null);
      return !time ? DateTime.invalid('no pattern') : outputZone ? time.setZone(outputZone) : time;
    };
  }

  private countReader(kind: string, type: DataType): (text: string | null) => DateTime {
    const scalar = (timestampSetting(this.config, 'timestamp.scalar.time.unit') ?? 'SECONDS').toUpperCase();
    const named = kind === 'SCALAR' ? scalar : UNITS_OF_TYPES.get(kind);
    const own =
      type.kind === 'timestamp' ? (type.unit === 'millis' ? 'MILLISECONDS' : 'MICROSECONDS') : undefined;
    // In any other unit, the time depends on a setting that only the writers know.
    if (own && named && named !== own) this.refuse(`the unit ${named} is not that of the column`);
    const unit = NANOSECONDS.get(named ?? own ?? '');
    if (!unit || !['int', 'long', 'date', 'timestamp'].includes(type.kind))
      this.refuse(`the type ${kind} is not supported for a ${type.kind} column`);
    const zone = this.zoneOf('output') ?? this.zoneOfWriters('output');
    const countOf = (text: string): bigint =>
      BigInt(
        type.kind === 'timestamp' ? timestampOf(text, type) : type.kind === 'date' ? daysOf(text) : text,
      );
    return (text) => {
      if (text === null && !named) return DateTime.invalid('null');
      // Hudi takes null for the count 1.
      return DateTime.fromMillis(Number(((text === null ? 1n : countOf(text)) * unit) / 10n ** 6n), { zone });
    };
  }

  private zoneOf(side: 'input' | 'output'): Zone | undefined {
    const name =
      timestampSetting(this.config, 'timezone') ?? timestampSetting(this.config, `${side}.timezone`);
    return name === undefined ? undefined : this.zoneNamed(name);
  }

  private zoneOfWriters(side: 'input' | 'output'): Zone {
    return this.zoneNamed(
      this.writersZone ??
        this.refuse(`the table has no ${TIMESTAMP_PREFIX}${side}.timezone. Declare the writers' time zone`),
    );
  }

  /** Java takes a name that it does not know for GMT, so only names that it surely knows are accepted. */
  private zoneNamed(name: string): Zone {
    if (name === 'UTC' || name === 'GMT') return FixedOffsetZone.utcInstance;
    const [, sign, hours, minutes = 0] = /^GMT([+-])(\d\d?)(?::?(\d\d))?$/.exec(name) ?? [];
    if (sign)
      return FixedOffsetZone.instance((sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)));
    return /^[A-Z]\w+\/[A-Z]/.test(name) && IANAZone.isValidZone(name)
      ? IANAZone.create(name)
      : this.refuse(`the time zone ${name} is not supported`);
  }

  private patternOf(text: string): TimePattern {
    return TimePattern.of(text) ?? this.refuse(`the date format ${text} is not supported`);
  }

  private required(name: string): string {
    return (
      timestampSetting(this.config, name) ??
      this.refuse(`hoodie.properties lacks ${TIMESTAMP_PREFIX}${name}. Add the writers' value to it`)
    );
  }

  private refuse(cause: string): never {
    throw new UnsupportedError(`Cannot partition by the timestamp in ${this.column}: ${cause}.`);
  }
}
