export * from './savepoint-metadata.ts';
export * from './slices-as-of.ts';
