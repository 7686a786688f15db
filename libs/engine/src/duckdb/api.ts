import api from '@duckdb/node-api';

/** DuckDB's package is CommonJS, so its exports are taken as one object. */
export const duckdb = api;
