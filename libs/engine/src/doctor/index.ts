export { diagnoseTable, type DiagnosisOptions } from './diagnose.ts';
export * from './repair.ts';
