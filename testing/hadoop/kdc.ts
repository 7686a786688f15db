import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../service/free-port.ts';
import { Program } from '../service/program.ts';
import { findProgram } from '../service/servers.ts';

export const REALM = 'LAKE.TEST';

/**
 * Starts MIT's KDC on loopback. The servers' principals, `hadoop/localhost` and `HTTP/localhost`, are in
 * `servers.keytab`, and ours is in `laketender.keytab`. Returns the variables under which a process is `laketender`.
 */
export async function startKdc(folder: string): Promise<{ kdc: Program; variables: Record<string, string> }> {
  const address = `127.0.0.1:${await freePort()}`;
  const file = join(folder, 'krb5.conf');
  writeFileSync(
    file,
    `[libdefaults]
      default_realm = ${REALM}
      dns_canonicalize_hostname = false
      qualify_shortname = ""
      dns_lookup_kdc = false
      dns_lookup_realm = false
      rdns = false
      udp_preference_limit = 1
    [realms]
      ${REALM} = {
        kdc = ${address}
        kdc_listen = ""
        kdc_tcp_listen = ${address}
        database_name = ${folder}/principals
        key_stash_file = ${folder}/stash
      }
    [logging]
      kdc = STDERR
    `.replace(/^ +/gm, ''),
  );
  const env = { KRB5_CONFIG: file, KRB5_KDC_PROFILE: file };
  const run = (name: string, ...args: string[]) =>
    execFileSync(findProgram(name, ['/usr/sbin']), args, { cwd: folder, env, stdio: 'pipe' });
  run('kdb5_util', 'create', '-s', '-P', 'a master password');
  const keytabs = { 'hadoop/localhost': 'servers', 'HTTP/localhost': 'servers', laketender: 'laketender' };
  for (const [principal, keytab] of Object.entries(keytabs)) {
    run('kadmin.local', 'addprinc', '-randkey', principal);
    run('kadmin.local', 'ktadd', '-k', `${keytab}.keytab`, principal);
  }
  const kdc = new Program(findProgram('krb5kdc', ['/usr/sbin']), ['-n'], { cwd: folder, env });
  await kdc.prints(/commencing operation/);
  const variables = {
    KRB5_CONFIG: file,
    KRB5_CLIENT_KTNAME: join(folder, 'laketender.keytab'),
    KRB5CCNAME: `FILE:${join(folder, 'tickets')}`,
  };
  return { kdc, variables };
}
