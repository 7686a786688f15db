export function registerCluster(): void {}
