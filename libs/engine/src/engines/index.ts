export * from './on-engine.ts';
