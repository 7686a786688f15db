export function registerClean(): void {}
