import { expect, it } from 'vitest';
import { readContainer } from '../src/avro/container.ts';
import { decodeCleanPlan, encodeCleanPlan } from '../src/instants/clean-plan.ts';

it.each([
  ['/data/trips', '/data/trips/east/a.parquet'],
  ['s3://lake/trips', '//lake/trips/east/a.parquet'],
  ['hdfs://nn:8020/trips', '//nn:8020/trips/east/a.parquet'],
])(
  "a clean plan in %s names a file so that Hadoop finds it on the table's file system",
  (location, filePath) => {
    const files = new Map([['east', ['a.parquet']]]);
    const plan = {
      policy: 'KEEP_LATEST_FILE_VERSIONS',
      earliestToRetain: null,
      lastCompletedWrite: '',
      files,
      droppedPartitions: [],
      extraMetadata: {},
    };

    const bytes = encodeCleanPlan(plan, location);

    expect(readContainer(bytes, 'plan').filePathsToBeDeletedPerPartition).toMatchObject({
      east: [{ filePath }],
    });
    expect(decodeCleanPlan(bytes, 'plan').files).toEqual(files);
  },
);
