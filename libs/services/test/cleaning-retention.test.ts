import { instantsOf } from '@laketender/table-format/timeline/instant';
import { wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { Timeline } from '@laketender/table-format/timeline/timeline';
import { expect, it } from 'vitest';
import { boundaryOf } from '../src/cleaning/retention.ts';

const at = (hour) => `20240101${String(hour).padStart(2, '0')}0000000`;
const write = (hour, completion = hour) => `${at(hour)}_${at(completion).slice(0, -1)}1.commit`;
const WRITES = [1, 2, 3, 4, 5, 6].map((hour) => write(hour));

const commits = (count) => ({ policy: 'KEEP_LATEST_COMMITS', commits: count });
const hours = (count) => ({ policy: 'KEEP_LATEST_BY_HOURS', hours: count, wallNow: wallTimeOf(at(10)) });
const VERSIONS = { policy: 'KEEP_LATEST_FILE_VERSIONS', versions: 1 };

function boundary(retention, files = WRITES) {
  const { before, heldBy } = boundaryOf(new Timeline(null, null, instantsOf(files)), retention);
  return [before.time ?? before, heldBy?.time ?? heldBy];
}

it.each([
  ['the last commits', commits(2), at(5)],
  ['everything if there are no more commits than it keeps', commits(6), 'none'],
  ['the commits of the last hours', hours(7), at(3)],
  ['everything if no commit is from the last hours', hours(1), 'none'],
  ['the hours if they hold more than the commits', { ...hours(7), commits: 2 }, at(3)],
  ['the commits if they hold more than the hours', { ...hours(5), commits: 4 }, at(3)],
  ['the commits if the hours hold none', { ...hours(1), commits: 2 }, at(5)],
  ['no commit for the sake of versions', VERSIONS, 'all'],
  ['no more for a reader that is ahead of the policy', { ...commits(3), from: at(9) }, at(4)],
])('keeps %s', (_, retention, before) => {
  expect(boundary(retention)).toEqual([before, undefined]);
});

it.each([commits(1), hours(4), VERSIONS])(
  'goes back for a reader or a pending write, with $policy',
  (policy) => {
    expect(boundary({ ...policy, from: at(3) })).toEqual([at(3), 'reader']);
    expect(boundary({ ...policy, from: '20240101033000' })).toEqual([at(3), 'reader']);
    expect(boundary({ ...policy, from: at(0) })).toEqual(['none', 'reader']);
    const pending = `${at(4).slice(0, -1)}5`;
    expect(boundary(policy, [...WRITES, `${pending}.deltacommit.inflight`])).toEqual([at(4), pending]);
  },
);

it('counts a slow write from when it completed, for hours and for a reader', () => {
  const files = WRITES.with(1, write(2, 7));
  expect(boundary(hours(4), files)).toEqual([at(2), undefined]);
  expect(boundary({ ...commits(1), from: at(6) }, files)).toEqual([at(2), 'reader']);
});

it('counts versions around a pending compaction', () => {
  expect(boundary(VERSIONS, [...WRITES, `${at(7)}.compaction.requested`])).toEqual(['all', undefined]);
});
