import { promisify } from 'node:util';
import { LaketenderError, messageOf } from '@laketender/common/errors';

// Binds the system's GSS-API library (RFC 2744), so that the usual variables, keytabs and ticket caches apply, and
// installing Laketender needs no compiler.

const LIBRARY = 'libgssapi_krb5.so.2';

export class KerberosError extends LaketenderError {}

/** A C pointer, in an array so that a call can set it. */
export type Handle = [unknown];

/** A `gss_buffer_desc`. */
export interface GssBuffer {
  length: number;
  value: unknown;
}

/** A call's first parameter receives its minor status, and its result is the major one. */
type Call = (minor: [number], ...parameters: unknown[]) => number;

export interface Gssapi {
  importName: Call;
  /** Can wait for the KDC, so it runs on another thread. */
  initContext: (...parameters: Parameters<Call>) => Promise<number>;
  wrap: Call;
  unwrap: Call;
  displayStatus: Call;
  releaseName: Call;
  deleteContext: Call;
  /** Copies a buffer that the library has filled, and frees it. */
  take(buffer: GssBuffer): Buffer;
}

let loaded: Promise<Gssapi> | undefined;

export function loadGssapi(): Promise<Gssapi> {
  return (loaded ??= bind().catch((cause: unknown) => {
    const advice = 'Install MIT Kerberos: libgssapi-krb5-2 on Debian, or krb5-libs on Red Hat.';
    throw new KerberosError(`Kerberos needs ${LIBRARY} (${messageOf(cause)}). ${advice}`, { cause });
  }));
}

async function bind(): Promise<Gssapi> {
  const { default: koffi } = await import('koffi');
  const library = koffi.load(LIBRARY);
  const buffer = koffi.pointer(koffi.struct({ length: 'size_t', value: 'void *' }));
  const oid = koffi.pointer(koffi.struct({ length: 'uint32_t', value: 'void *' }));
  const handle = koffi.inout(koffi.pointer('void *'));
  const filled = koffi.out(buffer);
  const declare = (name: string, ...parameters: Parameters<typeof koffi.sizeof>[0][]) =>
    library.func(name, 'uint32_t', [koffi.out(koffi.pointer('uint32_t')), ...parameters]);
  const init = declare(
    'gss_init_sec_context',
    ...[
      'void *',
      handle,
      'void *',
      oid,
      'uint32_t',
      'uint32_t',
      'void *',
      buffer,
      'void *',
      filled,
      'void *',
      'void *',
    ],
  );
  const releaseBuffer = declare('gss_release_buffer', buffer) as Call;
  return {
    importName: declare('gss_import_name', buffer, oid, handle) as Call,
    initContext: promisify(init.async) as Gssapi['initContext'],
    wrap: declare('gss_wrap', 'void *', 'int', 'uint32_t', buffer, 'void *', filled) as Call,
    unwrap: declare('gss_unwrap', 'void *', buffer, filled, 'void *', 'void *') as Call,
    displayStatus: declare(
      'gss_display_status',
      'uint32_t',
      'int',
      'void *',
      koffi.inout(koffi.pointer('uint32_t')),
      filled,
    ) as Call,
    releaseName: declare('gss_release_name', handle) as Call,
    deleteContext: declare('gss_delete_sec_context', handle, 'void *') as Call,
    take(given) {
      if (given.length === 0) return Buffer.alloc(0);
      const bytes = Buffer.from(koffi.decode(given.value, 'uint8_t', given.length) as Uint8Array);
      releaseBuffer([0], given);
      return bytes;
    },
  };
}
