import { isIP } from 'node:net';
import {
  AddressNotAllowedError,
  checkResolved,
  guardedLookup,
  type Resolver,
} from '@laketender/common/address-guard';
import { describe, expect, it } from 'vitest';
import { HostNotAllowedError, OutboundHosts } from '../src/outbound-hosts.ts';

const hosts = new OutboundHosts(['Hooks.example', '*.corp.example:443', '127.0.0.1:2181', '[::1]']);

it.each([
  'http://hooks.example:81/a',
  'https://HOOKS.example',
  'https://a.b.corp.example/',
  'http://[::1]:9/',
])('allows %s', (url) => expect(() => hosts.checkUrl(url)).not.toThrow());

it.each([
  'https://hooks.example.other.example/',
  'https://hooks.example@other.example/',
  'https://corp.example/',
  'https://notcorp.example/',
  'http://a.corp.example/',
  'http://127.0.0.1:2182/',
])('refuses %s', (url) => expect(() => hosts.checkUrl(url)).toThrow(HostNotAllowedError));

it('checks every server of a list', () => {
  expect(() => hosts.checkServers('127.0.0.1:2181,hooks.example:1')).not.toThrow();
  expect(() => hosts.checkServers('127.0.0.1:2181,other.example:2181')).toThrow('other.example:2181');
  expect(() => hosts.checkServers('127.0.0.1')).toThrow('HOST:PORT');
});

it('allows any host with no list, and none with an empty one', () => {
  expect(() => new OutboundHosts().checkUrl('https://hooks.example')).not.toThrow();
  expect(() => new OutboundHosts([]).checkUrl('https://hooks.example')).toThrow(HostNotAllowedError);
});

it('refuses other schemes, and an entry that is no host', () => {
  expect(() => new OutboundHosts().checkUrl('file:///tmp/hook')).toThrow('http://');
  expect(() => new OutboundHosts(['https://hooks.example'])).toThrow('is not HOST');
});

// Nothing here opens a socket or asks a real resolver.
describe('link-local and metadata addresses', () => {
  const resolvingTo =
    (...addresses: string[]): Resolver =>
    () =>
      Promise.resolve(addresses.map((address) => ({ address, family: isIP(address) })));
  const lookUp = (resolver: Resolver, all: boolean) =>
    new Promise((resolve, reject) =>
      guardedLookup(resolver)('hooks.example', { all }, (error, ...found) =>
        error ? reject(error) : resolve(found),
      ),
    );

  it.each([
    '169.254.169.254',
    '169.254.0.1',
    '100.100.100.200',
    '168.63.129.16',
    '192.0.0.192',
    'fe80::1',
    'febf::1',
    'fd00:ec2::254',
    'fd20:ce::254',
    '::ffff:169.254.169.254',
    '::ffff:a9fe:a9fe',
    '::169.254.169.254',
    '64:ff9b::a9fe:a9fe',
    '::ffff:100.100.100.200',
  ])('refuses %s, as given and as one of the addresses of a name', async (address) => {
    const host = address.includes(':') ? `[${address}]` : address;
    expect(() => new OutboundHosts().checkUrl(`http://${host}/`)).toThrow(AddressNotAllowedError);
    expect(() => new OutboundHosts().checkServers(`${host}:2181`)).toThrow(AddressNotAllowedError);
    const resolver = resolvingTo('127.0.0.1', address);
    await expect(lookUp(resolver, true)).rejects.toThrow(`hooks.example resolves to ${address}`);
    await expect(lookUp(resolver, false)).rejects.toThrow(AddressNotAllowedError);
    await expect(checkResolved('hooks.example', resolver)).rejects.toThrow(AddressNotAllowedError);
  });

  it('sees through a zone, and the other ways in which a URL can spell an address', async () => {
    await expect(lookUp(resolvingTo('fe80::1%eth0'), true)).rejects.toThrow(AddressNotAllowedError);
    for (const host of ['2852039166', '0xa9fea9fe', '0251.0376.0251.0376', '169.254.169.254.'])
      expect(() => new OutboundHosts().checkUrl(`http://${host}/`)).toThrow(AddressNotAllowedError);
  });

  it('hands the socket the other addresses as they were resolved', async () => {
    const addresses = ['10.0.0.7', '127.0.0.1', '169.255.0.1', '::1', 'fd00::1', '::ffff:10.0.0.7'];
    const resolver = resolvingTo(...addresses);
    expect(await lookUp(resolver, true)).toMatchObject([addresses.map((address) => ({ address }))]);
    expect(await lookUp(resolver, false)).toEqual(['10.0.0.7', 4]);
    await expect(lookUp(() => Promise.reject(new Error('ENOTFOUND')), true)).rejects.toThrow('ENOTFOUND');
  });

  it('allows an address that the list names, and no other', () => {
    const listed = new OutboundHosts(['169.254.7.7:80', '*.254.169.254']);
    expect(() => listed.checkUrl('http://169.254.7.7/')).not.toThrow();
    expect(() => listed.checkUrl('http://169.254.7.7:81/')).toThrow(AddressNotAllowedError);
    expect(() => listed.checkUrl('http://169.254.169.254/')).toThrow(AddressNotAllowedError);
  });
});
