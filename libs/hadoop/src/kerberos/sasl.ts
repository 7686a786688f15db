import { KerberosError } from './gssapi.ts';
import { SecurityContext } from './security-context.ts';

/** The bits by which SASL offers its security layers, with the strongest first. */
const LAYERS = { privacy: 4, integrity: 2, none: 1 };
const MAX_FRAME_BYTES = 0xffffff;

/** The client's side of SASL's GSSAPI mechanism (RFC 4752). The caller must `close` it. */
export class SaslClient {
  private layer: number | undefined;

  private constructor(private readonly context: SecurityContext) {}

  /** In `principal`, Hadoop's `_HOST` stands for the server's name. */
  static async open(principal: string, host: string): Promise<SaslClient> {
    return new SaslClient(
      await SecurityContext.open(principal.replace('_HOST', host.toLowerCase()), 'kerberos'),
    );
  }

  get isComplete(): boolean {
    return this.layer !== undefined;
  }

  /** Answers a challenge. The first call takes none. */
  async respond(challenge?: Buffer): Promise<Buffer> {
    if (!this.context.isEstablished) return this.context.step(challenge);
    const [offered = 0] = this.context.unwrap(challenge ?? Buffer.alloc(0));
    this.layer = Object.values(LAYERS).find((layer) => offered & layer);
    if (this.layer === undefined) throw new KerberosError('The server offers no security layer of SASL.');
    const choice = Buffer.alloc(4);
    choice.writeUInt8(this.layer);
    choice.writeUIntBE(this.layer === LAYERS.none ? 0 : MAX_FRAME_BYTES, 1, 3);
    return this.context.wrap(choice, false);
  }

  /** Protects a message as the chosen layer asks. */
  wrap(message: Buffer): Buffer {
    return this.layer === LAYERS.none ? message : this.context.wrap(message, this.layer === LAYERS.privacy);
  }

  unwrap(frame: Buffer): Buffer {
    return this.layer === LAYERS.none ? frame : this.context.unwrap(frame);
  }

  close(): void {
    this.context.close();
  }
}
