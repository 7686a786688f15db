/** A link that opens the SQL console with this query, and does not run it. */
export function consoleAddress(sql: string): string {
  return `/sql?${new URLSearchParams({ sql })}`;
}
