import { AddressNotAllowedError, isForbiddenAddress } from '@laketender/common/address-guard';
import { LaketenderError } from '@laketender/common/errors';

const PATTERN = /^(\*\.)?([\w.-]+|\[[\da-f:.]+\])(?::(\d{1,5}))?$/i;
const DEFAULT_PORTS: Record<string, number> = { 'http:': 80, 'https:': 443 };

export class HostNotAllowedError extends LaketenderError {
  constructor(host: string, port: number) {
    super(`${host}:${port} is not among the hosts that this server may call (LAKETENDER_OUTBOUND_HOSTS).`);
  }
}

interface HostPattern {
  host: string;
  subdomains: boolean;
  port: number | undefined;
}

/**
 * The hosts that the server may call at a user's request, such as a webhook or a ZooKeeper. Check an address
 * when it is saved and again before each use, connect with `guardedLookup`, and follow no redirect.
 */
export class OutboundHosts {
  private readonly patterns: HostPattern[] | undefined;

  /**
   * Each entry is `HOST` or `*.DOMAIN`, with or without `:PORT`. With no list, every host is allowed but for
   * link-local and metadata addresses.
   */
  constructor(readonly entries?: readonly string[]) {
    this.patterns = entries?.map(parsePattern);
  }

  checkUrl(text: string): void {
    const url = URL.canParse(text) ? new URL(text) : undefined;
    const defaultPort = url && DEFAULT_PORTS[url.protocol];
    // The error does not quote the text, since a webhook's URL is often its secret.
    if (!url || !defaultPort) throw new LaketenderError('The URL must be a valid http:// or https:// URL.');
    this.check(url.hostname, url.port ? Number(url.port) : defaultPort);
  }

  /** Takes `HOST:PORT[,HOST:PORT]`. */
  checkServers(servers: string): void {
    for (const server of servers.split(',')) {
      const [, wildcard, host, port] = PATTERN.exec(server) ?? [];
      if (wildcard || !host || !port) {
        throw new LaketenderError(
          `The servers ${JSON.stringify(servers)} are not of the form HOST:PORT[,HOST:PORT].`,
        );
      }
      this.check(host.toLowerCase(), Number(port));
    }
  }

  private check(host: string, port: number): void {
    const allows = (pattern: HostPattern) =>
      (pattern.subdomains ? host.endsWith(`.${pattern.host}`) : host === pattern.host) &&
      (pattern.port ?? port) === port;
    if (isForbiddenAddress(host) && !this.patterns?.some((pattern) => !pattern.subdomains && allows(pattern)))
      throw new AddressNotAllowedError(host, host);
    if (this.patterns && !this.patterns.some(allows)) throw new HostNotAllowedError(host, port);
  }
}

function parsePattern(entry: string): HostPattern {
  const [, wildcard, host, port] = PATTERN.exec(entry) ?? [];
  if (!host || Number(port) > 65535) {
    throw new LaketenderError(`${entry} is not HOST or *.DOMAIN, with or without :PORT.`);
  }
  return { host: host.toLowerCase(), subdomains: Boolean(wildcard), port: port ? Number(port) : undefined };
}
