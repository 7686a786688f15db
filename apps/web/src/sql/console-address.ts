/** Returns a URL that opens the SQL console with this query, without running it. */
export function consoleAddress(sql: string): string {
  return `/sql?${new URLSearchParams({ sql })}`;
}
