export { createApi, type Api } from './api.ts';
export type { FleetOptions } from './options.ts';
export type { SecurityOptions } from './security-options.ts';
export { checkCanListen } from './http/listening.ts';
