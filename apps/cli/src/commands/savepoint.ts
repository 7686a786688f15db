export function registerSavepoint(): void {}
