export type * from '../trial/report.ts';
export * from '../trial/trial-table.ts';
export * from './on-engine.ts';
