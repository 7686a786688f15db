import { KerberosError, loadGssapi, type Gssapi, type GssBuffer, type Handle } from './gssapi.ts';

const OIDS = {
  hostBasedName: '2a864886f71201020104',
  principalName: '2a864886f71201020201',
  kerberos: '2a864886f712010202',
  spnego: '2b0601050502',
};
/** Mutual authentication, replay and sequence detection, confidentiality and integrity. */
const FLAGS = 2 | 4 | 8 | 16 | 32;
const CONTINUE_NEEDED = 1;
const MAJOR_STATUS = 1;
const MINOR_STATUS = 2;
const ADVICE = 'Run kinit, or name a keytab in KRB5_CLIENT_KTNAME.';

/** This process's Kerberos identity, in conversation with one service. The caller must `close` it. */
export class SecurityContext {
  isEstablished = false;
  private readonly context: Handle = [null];
  private readonly name: Handle = [null];

  private constructor(
    private readonly gss: Gssapi,
    private readonly service: string,
    private readonly mechanism: 'kerberos' | 'spnego',
  ) {}

  /** `service` is a principal such as `hive/host@REALM`, or a host's service such as `HTTP@host`. */
  static async open(service: string, mechanism: 'kerberos' | 'spnego'): Promise<SecurityContext> {
    const opened = new SecurityContext(await loadGssapi(), service, mechanism);
    const minor: [number] = [0];
    const type = oidOf(service.includes('/') ? 'principalName' : 'hostBasedName');
    opened.check(opened.gss.importName(minor, bufferOf(Buffer.from(service)), type, opened.name), minor);
    return opened;
  }

  /** Takes the service's last token, if there is one, and returns the next to send it. */
  async step(received: Buffer = Buffer.alloc(0)): Promise<Buffer> {
    const minor: [number] = [0];
    const token = emptyBuffer();
    const target = [this.name[0], oidOf(this.mechanism), FLAGS, 0, null];
    const major = await this.gss.initContext(
      minor,
      null,
      this.context,
      ...target,
      bufferOf(received),
      null,
      token,
      null,
      null,
    );
    const bytes = this.gss.take(token);
    if (major !== CONTINUE_NEEDED) this.check(major, minor, ADVICE);
    this.isEstablished = major !== CONTINUE_NEEDED;
    return bytes;
  }

  /** Signs a message, and encrypts it too if it `isSecret`. */
  wrap(message: Buffer, isSecret: boolean): Buffer {
    const minor: [number] = [0];
    const wrapped = emptyBuffer();
    this.check(
      this.gss.wrap(minor, this.context[0], Number(isSecret), 0, bufferOf(message), null, wrapped),
      minor,
    );
    return this.gss.take(wrapped);
  }

  unwrap(wrapped: Buffer): Buffer {
    const minor: [number] = [0];
    const message = emptyBuffer();
    this.check(this.gss.unwrap(minor, this.context[0], bufferOf(wrapped), message, null, null), minor);
    return this.gss.take(message);
  }

  close(): void {
    if (this.context[0]) this.gss.deleteContext([0], this.context, null);
    if (this.name[0]) this.gss.releaseName([0], this.name);
  }

  private check(major: number, [minor]: [number], advice = ''): void {
    if (major === 0) return;
    const text = emptyBuffer();
    this.gss.displayStatus([0], minor || major, minor ? MINOR_STATUS : MAJOR_STATUS, null, [0], text);
    const cause = this.gss.take(text).toString() || `status ${major}.${minor}`;
    throw new KerberosError(`Kerberos cannot authenticate us to ${this.service}: ${cause}. ${advice}`.trim());
  }
}

/** Returns the value of an HTTP `Authorization` header that authenticates us to a host by SPNEGO. */
export async function negotiateWith(host: string): Promise<string> {
  const context = await SecurityContext.open(`HTTP@${host}`, 'spnego');
  try {
    return `Negotiate ${(await context.step()).toString('base64')}`;
  } finally {
    context.close();
  }
}

function bufferOf(bytes: Buffer): GssBuffer {
  return { length: bytes.length, value: bytes.length > 0 ? bytes : null };
}

function emptyBuffer(): GssBuffer {
  return { length: 0, value: null };
}

const OID_BYTES = new Map(Object.entries(OIDS).map(([name, hex]) => [name, Buffer.from(hex, 'hex')]));

/** The library can keep the pointer, so an identifier's bytes live as long as the process. */
function oidOf(name: keyof typeof OIDS): GssBuffer {
  return bufferOf(OID_BYTES.get(name)!);
}
