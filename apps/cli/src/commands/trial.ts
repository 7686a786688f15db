export function registerTrial(): void {}
