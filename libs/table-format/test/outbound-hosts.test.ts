import { expect, it } from 'vitest';
import { HostNotAllowedError, OutboundHosts } from '../src/index.ts';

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
