export function registerRollback(): void {}
