import { expect, it } from 'vitest';
import { MaskedOutputFilter } from '../src/tasks/masked-output-filter.ts';

it("keeps partitions out of the progress of a masked table's job, and of no other's", () => {
  const step = 'Verified 1 of 2: email=a: b@example.com/file.parquet, 3 rows';

  expect(new MaskedOutputFilter(true).forProgress(step)).toBe('Verified 1 of 2');
  expect(new MaskedOutputFilter(false).forProgress(step)).toBe(step);
});
