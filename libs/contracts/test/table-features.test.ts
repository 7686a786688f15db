import { Linter } from 'eslint';
import tseslint from 'typescript-eslint';
import { describe, expect, it } from 'vitest';
import { TABLE_VERSION_RULES } from '../../../scripts/table-version-rules.js';
import { CREATABLE_VERSIONS, featuresOf, newestVersionOf } from '../src/table-features.ts';

it('gives a version without a row the features of the nearest older one, or else of the oldest', () => {
  expect(featuresOf(7)).toBe(featuresOf(6));
  expect(featuresOf(99)).toBe(featuresOf(newestVersionOf(null)));
  expect(featuresOf(4)).toBe(featuresOf(5));
  expect(featuresOf(NaN)).toBe(featuresOf(5));
});

it('knows the version to which each release of Hudi upgrades a table', () => {
  expect(['0.9.0', '0.13.1', '0.15.0', '1.0', '1.0.2', '1.1.1', '1.10.0'].map(newestVersionOf)).toEqual([
    5, 5, 6, 8, 8, 9, 9,
  ]);
});

it('creates tables at versions 6 and 9', () => {
  expect(CREATABLE_VERSIONS).toEqual([6, 9]);
});

describe('the lint rule', () => {
  const rulesBrokenBy = (code: string) =>
    new Linter()
      .verify(code, {
        languageOptions: { parser: tseslint.parser },
        rules: { 'no-restricted-syntax': ['error', ...TABLE_VERSION_RULES] },
      })
      .map(({ ruleId }) => ruleId);

  it.each([
    'table.config.version >= 8',
    'table?.config.version === 9',
    'version === 6',
    '9 <= tableVersion',
    'Number(version) < 8',
    'found.tableVersion < config.version',
    'switch (config.version) { case 6: }',
    'RULES[config.version]',
    'rules = { 6: older, 8: newer }',
    '[6, 8, 9].includes(version)',
    'type Version = 6 | 9',
    "properties.get('hoodie.table.initial.version')",
  ])('refuses %s', (code) => {
    expect(rulesBrokenBy(code)).toContain('no-restricted-syntax');
  });

  it.each(['manifest.version > 0', 'metadata.config.version !== config.version'])('allows %s', (code) => {
    expect(rulesBrokenBy(code)).toEqual([]);
  });
});
