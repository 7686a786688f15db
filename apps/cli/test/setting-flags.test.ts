import { Command } from 'commander';
import { expect, it } from 'vitest';
import { addSettingFlags } from '../src/table/setting-flags.ts';

function settingsOf(service, line) {
  const command = new Command().exitOverride().configureOutput({ writeErr: () => {} });
  const read = addSettingFlags(command.argument('<path>'), service);
  command.parse(['table', ...line.split(' ').filter(Boolean)], { from: 'user' });
  return read();
}

it.each([
  ['compaction', '', { strategy: 'log-size' }],
  [
    'compaction',
    '--min-log-size 1KB --max-size 2MB --partition a --partition b,c --pending-only',
    {
      strategy: 'log-size',
      minLogBytes: 1024,
      maxBytes: 2 ** 21,
      partitions: ['a', 'b,c'],
      pendingOnly: true,
    },
  ],
  [
    'clustering',
    '--sort-by a,b --layout zorder --target-size 1MB --quiet-minutes 0',
    { sortBy: ['a', 'b'], layout: 'zorder', targetFileBytes: 2 ** 20, quietMinutes: 0 },
  ],
  ['restore', '20240131120000000 --force', { savepoint: '20240131120000000', force: true }],
  ['expiry', '--older-than-days 0.5', { olderThanDays: 0.5 }],
  ['trial', '--service clustering --sort-by a', { of: 'clustering', sortBy: ['a'] }],
])('gives a %s the settings of "%s" under their declared names', (service, line, settings) => {
  expect(settingsOf(service, line)).toEqual(settings);
});

it.each([
  ['clustering', '--layout zorder', '--layout zorder needs --sort-by'],
  ['cleaning', '--keep-commits 1 --keep-hours 1', 'cannot be used with'],
  ['archival', '--keep-min 5 --keep-max 3', '--keep-max must not be below --keep-min'],
  ['archival', '--keep-hours 0', 'at least 1'],
  ['expiry', '', "required option '--older-than-days <days>'"],
  ['trial', '--sort-by a', 'go with --service clustering'],
])('takes a %s with "%s" for a wrong call', (service, line, words) => {
  expect(() => settingsOf(service, line)).toThrow(words);
});
