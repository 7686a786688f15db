import { gunzipSync, gzipSync, constants } from 'node:zlib';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { compressorFor } from '../src/parquet/compression.ts';
import { huffmanGzip } from '../src/parquet/huffman.ts';
import { Random } from '../../../testing/proof/random.ts';

const roundTrip = (bytes) => gunzipSync(huffmanGzip(bytes));

it('writes what zlib reads back, whatever the bytes', () => {
  const bytes = fc.uint8Array({ minLength: 1, maxLength: 3000, size: 'max' });
  fc.assert(
    fc.property(bytes, fc.integer({ min: 1, max: 256 }), (values, kinds) => {
      const input = Buffer.from(values.map((value) => value % kinds));
      expect(roundTrip(input).equals(input)).toBe(true);
    }),
    { seed: 1, numRuns: 300 },
  );
});

it('limits the codes where the counts would make a deep tree', () => {
  const counts = [1, 1];
  while (counts.length < 28) counts.push(counts.at(-1) + counts.at(-2));
  const input = Buffer.concat([
    Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)),
    ...counts.map((count, byte) => Buffer.alloc(count, byte)),
  ]);
  expect(roundTrip(input).equals(input)).toBe(true);
});

function randomBytes(length, alphabet) {
  const random = new Random('pages');
  return Buffer.from(Array.from({ length }, () => alphabet[random.below(alphabet.length)]));
}

it('is within 1% of zlib on hexadecimal keys', () => {
  const input = randomBytes(200_000, Buffer.from('0123456789abcdef'));
  const theirs = gzipSync(input, { strategy: constants.Z_HUFFMAN_ONLY });
  expect(huffmanGzip(input).length).toBeLessThan(theirs.length * 1.01);
});

it('keeps a page whole that grows under the setting chosen for its column', async () => {
  const compress = compressorFor('GZIP');
  await compress(randomBytes(100_000, Buffer.from('0123456789abcdef')));
  const noise = randomBytes(50_000, [...Array(256).keys()]);
  const stored = await compress(Buffer.from(noise));
  expect(stored.length).toBeGreaterThan(noise.length);
  expect(gunzipSync(stored).equals(noise)).toBe(true);
});
