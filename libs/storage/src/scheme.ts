/** Returns a URL's scheme in lower case, or undefined for a plain path. */
export function schemeOf(location: string): string | undefined {
  return /^([a-z][a-z0-9+.-]+):\//i.exec(location)?.[1]?.toLowerCase();
}
