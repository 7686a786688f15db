import { expect, it } from 'vitest';
import { isTimeZone, zoneOffsets } from '../src/timeline/time-zones.ts';

it.each([
  ['Europe/Berlin', '2024-03-31T01:00:00Z', 60, 120],
  ['Australia/Lord_Howe', '2024-10-05T15:30:00Z', 630, 660],
])('follows %s across a change of its offset', (zone, change, before, after) => {
  const offsetAt = zoneOffsets(zone);
  const minutes = [-7_200_000, -1, 0, 7_200_000, -1].map((ms) => offsetAt(Date.parse(change) + ms) / 60_000);
  expect(minutes).toEqual([before, before, after, after, before]);
});

it.each([
  ['UTC', 0],
  ['-00:00', 0],
  ['+05:30', 330],
  ['-0800', -480],
  ['GMT+2', 120],
  ['asia/kolkata', 330],
])('reads %s as an offset of %i minutes', (zone, minutes) => {
  expect(zoneOffsets(zone)(Date.UTC(2024, 0))).toBe(minutes * 60_000);
});

it.each(['', 'local', 'Europe/Atlantis', 'GMT+25'])('refuses the zone %j', (zone) => {
  expect(isTimeZone(zone)).toBe(false);
  expect(() => zoneOffsets(zone)).toThrow(`${zone} is not a time zone`);
});
