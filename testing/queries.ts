import { runQuery } from '@laketender/query/run-query';

/** Runs a query over sources by name. */
export function ask(sql, sources, options = {}) {
  const lookUp = async (names) => names.map((name) => sources[name] ?? null);
  return runQuery(sql, { lookUp, maxRows: 10_000, maxBytes: 2 ** 24, ...options });
}
