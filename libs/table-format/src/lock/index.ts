export * from './lock-spec.ts';
export * from './lock.ts';
export { DEFAULT_TIMING, type Timing } from './timing.ts';
