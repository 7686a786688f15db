export * from './local-storage.ts';
export * from './location.ts';
export * from './open-storage.ts';
export * from './storage.ts';
