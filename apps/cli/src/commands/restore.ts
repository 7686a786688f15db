export function registerRestore(): void {}
