export { diagnoseTable, type Diagnosis, type DiagnosisOptions } from './diagnose.ts';
export * from './repair.ts';
