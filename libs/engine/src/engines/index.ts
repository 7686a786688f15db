export type { SparkApplication, Verification } from '../spark/receipt.ts';
export type * from '../trial/report.ts';
export * from '../trial/trial-table.ts';
export * from './on-engine.ts';
