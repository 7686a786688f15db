import { createRequire } from 'node:module';
import type * as Api from '@duckdb/node-api';

/**
 * DuckDB's package is CommonJS in a hundred files, so it is loaded with `require`. An `import` would scan
 * each file for its exports, and take three times as long.
 */
export const duckdb = createRequire(import.meta.url)('@duckdb/node-api') as typeof Api;
