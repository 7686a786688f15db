import { NotATableError, RefusedError } from '@laketender/common/errors';
import { expect, it } from 'vitest';
import { locationsOfBasePath, normalizeLocation, storageProviderOf } from '../src/location.ts';

it.each([
  ['S3A://lake//a/b/', 's3://lake/a/b'],
  ['s3://lake/a%20b?c#d', 's3://lake/a%20b?c#d'],
  ['s3://lake/', 's3://lake'],
  ['HDFS://lake:8020//a b/', 'hdfs://lake:8020/a b'],
  ['hdfs://lake/', 'hdfs://lake'],
  ['gs://lake/a/', 'gs://lake/a'],
  ['oss://lake/a/', 'oss://lake/a'],
  ['abfs://lake@Account.dfs.core.windows.net/a/', 'abfss://lake@account.dfs.core.windows.net/a'],
  ['wasb://lake@account.blob.core.windows.net', 'wasbs://lake@account.blob.core.windows.net'],
  ['file:///a%20b/', '/a b'],
])('spells %s as %s', (location, spelling) => {
  expect(normalizeLocation(location)).toBe(spelling);
});

it.each([
  ['ftp://lake/t', RefusedError, 'ftp:// storage is not supported'],
  ['hdfs:///t', NotATableError, 'names no cluster'],
  ['hdfs://etl@lake/t', NotATableError, 'must name no user'],
  ['abfs://lake@account.dfs.example.com/t', NotATableError, 'CONTAINER@ACCOUNT.dfs.core.windows.net'],
  ['gs://lake/a/./b', NotATableError, '"."'],
  ['s3:///t', NotATableError, 'no valid bucket'],
  ['s3://lake/a/../b', NotATableError, '".."'],
  ['s3://key:secret@lake/t', NotATableError, /^A URL of S3 must hold no credentials/],
  ['s3://key:sec/ret@lake/t', NotATableError, /^A URL of S3 must hold no credentials/],
])('rejects the location %s', (location, kind, words) => {
  expect(() => normalizeLocation(location)).toThrow(kind);
  expect(() => normalizeLocation(location)).toThrow(words);
});

it.each([
  ['/data/trips', 'file:///data/trips'],
  ['s3://lake/trips', 's3a://lake/trips'],
  ['s3://lake', 's3a://lake'],
])('gives %s to Hadoop as %s', (location, url) => {
  expect(storageProviderOf(location).hadoop.urlOf(location)).toBe(url);
});

it.each([
  ['s3n://lake/t', ['s3://lake/t']],
  ['s3a://lake/t', ['s3a://lake/t']],
  ['file:/a%20b', ['file:/a%20b', '/a%20b']],
  ['/data/t', ['/data/t']],
])("takes a writer's base path %s for %j", (basePath, locations) => {
  expect(locationsOfBasePath(basePath)).toEqual(locations);
});
