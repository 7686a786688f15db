import { createRequire } from 'node:module';
import type * as Api from '@duckdb/node-api';

/** The package is CommonJS in a hundred files. An `import` would scan each for its exports, and take three times as long. */
export const duckdb = createRequire(import.meta.url)('@duckdb/node-api') as typeof Api;
