export { LogScanner } from './log-contents.ts';
export { isOutstanding, type Remains } from './remains.ts';
export { checkNativeRestore } from './restore-obstacles.ts';
export * from './restore-plan.ts';
export { rollBackTarget, stageRollback, type RollbackResult } from './roll-back-target.ts';
export * from './run-restore.ts';
export * from './signs-of-life.ts';
export * from './survey.ts';
export * from './targets.ts';
