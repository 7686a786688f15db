// In the dashboard, every import of `#node/…` leads here: see `imports` in package.json. So the dashboard can
// read the registry of locks without bundling or type-checking the code that takes them.

/** @public Reached only under the `browser` condition. */
export type LockModule<Spec> = { openLock(spec: Spec): never };

/** @public Reached only under the `browser` condition. */
export function openLock(): never {
  throw new Error('A lock cannot be taken in a browser.');
}
