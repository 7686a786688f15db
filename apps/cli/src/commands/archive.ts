export function registerArchive(): void {}
