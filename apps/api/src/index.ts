export { createApi, type Api } from './api.ts';
export type { ApiOptions } from './options.ts';
