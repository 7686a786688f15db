import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DamagedFileError, LaketenderError, UnsupportedError } from '@laketender/common/errors';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { copyOfTable } from '../../../testing/tables.ts';
import { readHFile } from '../src/hfile/read.ts';
import { writeHFile } from '../src/hfile/write.ts';

function baseFileOf(table) {
  const folder = join(copyOfTable(table), '.hoodie/metadata/files');
  const name = readdirSync(folder).find((name) => name.endsWith('.hfile'));
  return readFileSync(join(folder, name));
}

const entriesOf = (bytes) => [...readHFile(bytes, 'the.hfile').entries];

describe.each(['v6_mor_backlog', 'v8_mor_backlog', 'v9_mor_backlog'])('an HFile of %s', (table) => {
  it('gives its schema and its keys', () => {
    const { info, entries } = readHFile(baseFileOf(table), 'the.hfile');

    expect(JSON.parse(info.get('schema').toString()).name).toBe('HoodieMetadataRecord');
    expect([...entries].map(({ key }) => key.toString())).toContain('__all_partitions__');
  });

  it('gives the same entries or a typed error, whichever byte is damaged', () => {
    const bytes = baseFileOf(table);
    const expected = entriesOf(bytes);
    const outcomes = new Set();
    // The trailer is mostly padding.
    for (let at = 0; at < bytes.length - 3900; at++) {
      const damaged = Buffer.from(bytes);
      damaged[at] ^= 0x55;
      try {
        const entries = entriesOf(damaged);
        outcomes.add(JSON.stringify(entries) === JSON.stringify(expected) ? 'same' : `wrong at ${at}`);
      } catch (error) {
        outcomes.add(
          error instanceof LaketenderError && error.message.includes('the.hfile') ? 'typed' : error,
        );
      }
    }
    expect(outcomes).toEqual(new Set(['same', 'typed']));
  });
});

// The HBase writer in Hudi 0.15.0's bundle made these, with blocks and index blocks of 128 bytes.
it.each(['gzip', 'plain'])('reads past the index and meta blocks of a %s file with a deep index', (codec) => {
  const bytes = readFileSync(new URL(`../../../fixtures/hfiles/deep-index-${codec}.hfile`, import.meta.url));

  expect(['IDXLEAF2', 'IDXINTE2', 'METABLKc'].filter((magic) => !bytes.includes(magic))).toEqual([]);
  expect(entriesOf(bytes).map(({ key, value }) => `${key}=${value}`)).toEqual(
    Array.from({ length: 120 }, (_, n) => `key-${String(n).padStart(3, '0')}=value ${n}`),
  );
});

it('checks the checksums that HBase writes', () => {
  const bytes = baseFileOf('v6_mor_backlog');
  const firstChecksum = bytes.readInt32BE(29);
  bytes[firstChecksum] ^= 1;

  expect(() => entriesOf(bytes)).toThrow(/the\.hfile is damaged.*fails its checksum/);
});

it('calls a file that is cut short damaged', () => {
  const bytes = baseFileOf('v9_mor_backlog');
  for (const length of [0, 10, 4096, bytes.length - 1]) {
    expect(() => entriesOf(bytes.subarray(0, length))).toThrow(DamagedFileError);
  }
});

it('refuses another codec by name', () => {
  const bytes = writeHFile([], new Map());
  bytes[bytes.lastIndexOf('KVComparator') + 'KVComparator'.length + 1] = 3;

  expect(() => entriesOf(bytes)).toThrow(
    new UnsupportedError('the.hfile: the HFile codec snappy is not supported.'),
  );
});

it('reads back what it writes, sorted by the bytes of the keys', () => {
  const entry = fc.record({
    key: fc.uint8Array({ maxLength: 300, size: 'max' }).map((bytes) => Buffer.from(bytes)),
    value: fc.nat(40_000).map((length) => Buffer.alloc(length, length)),
  });
  const asText = (entries) => entries.map(({ key, value }) => [key.toString('hex'), value.toString('hex')]);
  fc.assert(
    fc.property(fc.array(entry), (entries) => {
      const bytes = writeHFile(entries, new Map([['schema', Buffer.from('"int"')]]));

      expect(readHFile(bytes, 'the.hfile').info.get('schema').toString()).toBe('"int"');
      expect(asText(entriesOf(bytes))).toEqual(asText(entries.toSorted((a, b) => a.key.compare(b.key))));
    }),
    { seed: 1 },
  );
});
