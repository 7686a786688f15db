import avro from 'avsc';

// avsc trusts the item count at the start of an array or a map, and reads on past the end of its bytes. One
// damaged count could therefore exhaust memory. avsc has no setting to prevent this, so we replace its two
// read loops.

interface Tap {
  pos: number;
  isValid(): boolean;
  readLong(): number;
  skipLong(): void;
  readString(): string;
}

export interface Reader {
  _read(tap: Tap): unknown;
}

export function boundCollections(): void {
  Object.assign(avro.types.ArrayType.prototype, {
    _read(this: { itemsType: Reader }, tap: Tap): unknown[] {
      const items: unknown[] = [];
      forEachItem(tap, () => items.push(this.itemsType._read(tap)));
      return items;
    },
  });
  Object.assign(avro.types.MapType.prototype, {
    _read(this: { valuesType: Reader }, tap: Tap): Record<string, unknown> {
      const entries: Record<string, unknown> = {};
      forEachItem(tap, () => (entries[tap.readString()] = this.valuesType._read(tap)));
      return entries;
    },
  });
}

/**
 * Throws if an item takes no bytes or runs past the end. In Hudi's collections, every item takes some bytes.
 */
function forEachItem(tap: Tap, read: () => void): void {
  for (let count = tap.readLong(); count; count = tap.readLong()) {
    // A negative count is followed by the size of its block.
    if (count < 0) tap.skipLong();
    for (let left = Math.abs(count); left > 0; left--) {
      const start = tap.pos;
      read();
      if (!(tap.pos > start && tap.isValid())) throw new Error('a collection has more items than bytes');
    }
  }
}
