import type { LogPosition } from '@laketender/table-format/record/change';
import { ScratchRows } from './scratch-rows.ts';

interface Arrival {
  position: LogPosition | undefined;
  /** The place of the dead letter that the record replays. */
  letter: string | undefined;
  leftOut: string[];
  /** Whether the record is a late change that must still be written. See `PreviousRows`. */
  isAmendment: boolean;
}

/**
 * Records what a batch knows about the order of its source: log positions, dead letters, and their replays.
 */
export class Arrivals {
  /** Whether the stream has dead letters. Late changes are dropped only if this is set, to either value. */
  hasDeadLetters: boolean | undefined;
  hasReplays = false;
  /** The lowest offset in the source's log, if any record has one. */
  firstOffset: string | undefined;
  readonly rows: ScratchRows;

  constructor(path: string) {
    this.rows = new ScratchRows(path, ['int', 'int', 'string', 'string', 'string', 'string', 'int']);
  }

  /**
   * A query for `pos`, `is_rejected`, `log_offset`, `log_time`, `letter`, `left_out` and `is_amendment`.
   * `number` counts its rows.
   */
  get query(): string {
    return `SELECT c0 AS pos, c1 = 1 AS is_rejected, nullif(c2, '') AS log_offset, c3::BIGINT AS log_time,
      nullif(c4, '') AS letter, c5 AS left_out, c6 = 1 AS is_amendment, c7 AS number FROM ${this.rows.scan}`;
  }

  noteRecord(pos: number, { position, letter, leftOut, isAmendment }: Arrival): void {
    if (!position && letter === undefined) return;
    const logged = [position?.offset ?? '', String(position?.time ?? 0)];
    const columns = leftOut.length > 0 ? JSON.stringify(leftOut) : '';
    this.rows.add([pos, 0, ...logged, letter ?? '', columns, Number(isAmendment)]);
    this.hasReplays ||= letter !== undefined;
    if (position && position.offset <= (this.firstOffset ?? position.offset))
      this.firstOffset = position.offset;
  }

  /** Records a dead letter that came just before the record at `pos`. */
  noteDeadLetter(pos: number, place: string): void {
    this.rows.add([pos, 1, '', '0', place, '', 0]);
  }

  async finish(): Promise<void> {
    if (this.hasDeadLetters !== undefined) await this.rows.finish();
  }
}
