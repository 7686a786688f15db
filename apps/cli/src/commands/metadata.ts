export function registerMetadata(): void {}
