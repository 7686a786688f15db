import type { Problem } from '@laketender/contracts/problem';
import createClient, { createQuerySerializer, type FetchOptions } from 'openapi-fetch';
import type { Answer, Body, Method, Params, Route } from './routes.ts';
import { currentToken, signOut } from './token.ts';

type Options = Pick<FetchOptions<unknown>, 'signal' | 'headers' | 'parseAs' | 'bodySerializer'>;

type Input<M extends Method, R extends Route<M>> = Params<M, R> & { body?: Body<M, R> };

const serializeQuery = createQuerySerializer();

// `call` checks requests and responses against the generated types, so the client itself takes any route.
const client = createClient<Record<string, Record<Method, { parameters: object; requestBody?: object }>>>({
  baseUrl: '/api/v1',
  fetch: send,
  // An empty parameter means "no filter", so it is left out of the query string.
  querySerializer: (query) =>
    serializeQuery(Object.fromEntries(Object.entries(query).filter(([, value]) => value !== ''))),
});

/** Calls the REST API. On failure, throws an error whose message can be shown to the user. */
export async function call<M extends Method, R extends Route<M>>(
  method: M,
  route: R,
  { body, ...params }: Input<M, R>,
  options: Options = {},
): Promise<Answer<M, R>> {
  const { data } = await client.request(method, route as never, { params, body, ...options } as never);
  return data as Answer<M, R>;
}

async function send(request: Request): Promise<Response> {
  const token = currentToken();
  if (token !== null) request.headers.set('authorization', `Bearer ${token}`);
  const response = await fetch(request).catch((cause: unknown) => {
    if (request.signal.aborted) throw new Error('It was stopped.', { cause });
    throw new Error('The server does not answer. Is Laketender still running?', { cause });
  });
  if (response.ok) return response;

  if (response.status === 401 && token !== null && token === currentToken()) signOut({ rejected: true });
  const isProblem = response.headers.get('content-type')?.startsWith('application/problem+json');
  throw new Error(
    isProblem ? ((await response.json()) as Problem).detail : `The server answered ${response.status}.`,
  );
}
