import dns, { type LookupAddress, type LookupOptions } from 'node:dns';
import { BlockList, isIP, type LookupFunction } from 'node:net';
import { LaketenderError } from './errors.ts';

const IPV4_RANGES: [address: string, bits: number][] = [
  ['169.254.0.0', 16], // Link-local, with the metadata services of most clouds
  ['100.100.100.200', 32], // Alibaba Cloud
  ['168.63.129.16', 32], // Azure
  ['192.0.0.192', 32], // Oracle Cloud
];
const IPV6_RANGES: [address: string, bits: number][] = [
  ['fe80::', 10], // Link-local
  ['fd00:ec2::', 32], // AWS
  ['fd20:ce::254', 128], // Google Cloud
  ['fd00:c1::a9fe:a9fe', 128], // Oracle Cloud
];
/** The mapped, compatible, translated and NAT64 forms of an IPv4 address. */
const IPV4_IN_IPV6 = ['::ffff:', '::', '::ffff:0:', '64:ff9b::', '64:ff9b:1::'];

const FORBIDDEN = new BlockList();
for (const [address, bits] of IPV6_RANGES) FORBIDDEN.addSubnet(address, bits, 'ipv6');
for (const [address, bits] of IPV4_RANGES) {
  FORBIDDEN.addSubnet(address, bits, 'ipv4');
  for (const prefix of IPV4_IN_IPV6) FORBIDDEN.addSubnet(prefix + address, 96 + bits, 'ipv6');
}

export type Resolver = (host: string, options: LookupOptions) => Promise<LookupAddress[]>;

const systemResolver: Resolver = async (host, options) =>
  dns.promises.lookup(host, { ...options, all: true });

export class AddressNotAllowedError extends LaketenderError {
  constructor(host: string, address: string) {
    const subject = host === address ? `${address} is` : `${host} resolves to ${address},`;
    super(
      `${subject} a link-local or cloud metadata address. This server calls one only if it is given as an ` +
        'address, and LAKETENDER_OUTBOUND_HOSTS lists it.',
    );
  }
}

/** Whether the text is a link-local or cloud metadata address. Returns false for a host name. */
export function isForbiddenAddress(text: string): boolean {
  const address = text.replace(/^\[|\]$|%.*$/g, '');
  const family = isIP(address);
  return family !== 0 && FORBIDDEN.check(address, family === 4 ? 'ipv4' : 'ipv6');
}

/**
 * Returns a socket `lookup` that refuses a name which resolves to a forbidden address. The socket connects to
 * the same addresses that were checked. Node does not look up a host that is already an address, so
 * `OutboundHosts` checks those.
 */
export function guardedLookup(resolve: Resolver = systemResolver): LookupFunction {
  return (host, options, callback) => {
    resolveAllowed(host, options, resolve).then(
      (addresses) => {
        const [first] = addresses;
        if (options.all || !first) callback(null, addresses);
        else callback(null, first.address, first.family);
      },
      (error: Error) => callback(error, []),
    );
  };
}

/**
 * Refuses a name that resolves to a forbidden address, for a client that accepts no `lookup`. A name that
 * does not resolve is left for that client to report.
 */
export async function checkResolved(host: string, resolve: Resolver = systemResolver): Promise<void> {
  if (isIP(host)) return;
  await resolveAllowed(host, {}, resolve).catch((error: unknown) => {
    if (error instanceof AddressNotAllowedError) throw error;
  });
}

async function resolveAllowed(
  host: string,
  options: LookupOptions,
  resolve: Resolver,
): Promise<LookupAddress[]> {
  const addresses = await resolve(host, options);
  const forbidden = addresses.find(({ address }) => isForbiddenAddress(address));
  if (forbidden) throw new AddressNotAllowedError(host, forbidden.address);
  return addresses;
}
