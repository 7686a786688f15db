import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import Provider from 'oidc-provider';

const CLIENT_ID = 'laketender';
const GROUPS: Record<string, string[]> = {
  ada: ['staff', 'lake-admins'],
  omar: ['data-engineers'],
  guest: ['visitors'],
};

/** A real OpenID provider on loopback. Its pages are ours, since its own load fonts from the internet. */
export class TestProvider {
  readonly clientSecret = randomUUID();

  private constructor(
    private readonly server: Server,
    readonly issuer: string,
    private readonly publicUrl: string,
  ) {}

  static async start(publicUrl: string): Promise<TestProvider> {
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    const self = new TestProvider(
      server,
      `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
      publicUrl,
    );
    const provider = self.configure();
    const serve = provider.callback();
    server.on('request', (request, response) => {
      // A browser asks for this, and would log its absence as an error.
      if (request.url === '/favicon.ico') return void response.writeHead(204).end();
      void (request.url?.startsWith('/interaction/')
        ? interact(provider, request, response)
        : serve(request, response));
    });
    return self;
  }

  get env(): Record<string, string> {
    return {
      LAKETENDER_PUBLIC_URL: this.publicUrl,
      LAKETENDER_OIDC_ISSUER: this.issuer,
      LAKETENDER_OIDC_CLIENT_ID: CLIENT_ID,
      LAKETENDER_OIDC_CLIENT_SECRET: this.clientSecret,
      LAKETENDER_OIDC_SCOPES: 'email groups',
      LAKETENDER_OIDC_ADMINS: 'lake-admins',
      LAKETENDER_OIDC_OPERATORS: 'data-engineers',
      LAKETENDER_OIDC_VIEWERS: 'staff',
    };
  }

  /** Does what a browser does, and gives the query with which it would come back. */
  async authorize(start: string, account: string): Promise<string> {
    const cookies = new Map<string, string>();
    let url = new URL(start);
    while (url.origin === this.issuer) {
      if (url.pathname.startsWith('/interaction/')) url.searchParams.set('account', account);
      const cookie = [...cookies.values()].join('; ');
      const response = await fetch(url, { redirect: 'manual', headers: { cookie } });
      for (const [pair = ''] of response.headers.getSetCookie().map((header) => header.split(';'))) {
        cookies.set(pair.replace(/=.*/, ''), pair);
      }
      const next = response.headers.get('location');
      if (!next) throw new Error(`The provider answered ${response.status}: ${await response.text()}`);
      url = new URL(next, url);
    }
    return url.search;
  }

  async stop(): Promise<void> {
    if (!this.server.listening) return;
    this.server.close().closeAllConnections();
    await once(this.server, 'close');
  }

  private configure(): Provider {
    const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    return new Provider(this.issuer, {
      clients: [
        {
          client_id: CLIENT_ID,
          client_secret: this.clientSecret,
          redirect_uris: [`${this.publicUrl}/sign-in`],
          post_logout_redirect_uris: [`${this.publicUrl}/`],
        },
      ],
      jwks: { keys: [privateKey.export({ format: 'jwk' })] },
      cookies: { keys: [randomUUID()] },
      pkce: { required: () => true },
      claims: { email: ['email'], groups: ['groups'] },
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
      findAccount: (_context, accountId) => ({
        accountId,
        claims: () => ({ sub: accountId, email: `${accountId}@example.com`, groups: GROUPS[accountId] }),
      }),
      renderError: (context, error) => void (context.body = error),
      features: {
        devInteractions: { enabled: false },
        rpInitiatedLogout: {
          logoutSource: (context, form) => {
            context.body = `<!doctype html>${form}<button form="op.logoutForm" name="logout" value="yes">Leave</button>`;
          },
        },
      },
    });
  }
}

async function interact(
  provider: Provider,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const accountId = new URL(request.url ?? '', provider.issuer).searchParams.get('account');
  if (!accountId) {
    const form = '<form><input name="account" aria-label="Account"><button>Continue</button></form>';
    return void response.setHeader('content-type', 'text/html').end(`<!doctype html>${form}`);
  }
  if (!(accountId in GROUPS))
    return provider.interactionFinished(request, response, { error: 'access_denied' });
  const grant = new provider.Grant({ accountId, clientId: CLIENT_ID });
  grant.addOIDCScope('openid email groups');
  const consent = { grantId: await grant.save() };
  await provider.interactionFinished(request, response, { login: { accountId }, consent });
}
