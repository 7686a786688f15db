export * from './clean-metadata.ts';
export * from './clean-plan.ts';
export * from './inventory.ts';
export { obsoleteSlices, type ObsoleteSlice } from './obsolete-slices.ts';
export { boundaryOf, type Boundary, type Retention } from './retention.ts';
