export * from './check-plan.ts';
export * from './clean-metadata.ts';
export * from './clean-plan.ts';
export * from './clean-records.ts';
export { dropEmptyPartitions, emptiedPartitions } from './dropped-partitions.ts';
export * from './inventory.ts';
export { obsoleteSlices, savepointedSlices, type ObsoleteSlice } from './obsolete-slices.ts';
export * from './readable.ts';
export { boundaryOf, type Boundary, type Retention } from './retention.ts';
