export function registerExpire(): void {}
