import type { paths } from './generated/schema.ts';

export type Method = 'get' | 'put' | 'post' | 'patch' | 'delete';

/** The routes of the OpenAPI document that take the method, such as `/tables/{id}`. */
export type Route<M extends Method> = {
  [R in keyof paths]: paths[R] extends Record<M, object> ? R : never;
}[keyof paths];

type Operation<M extends Method, R extends Route<M>> = Extract<
  paths[R][M],
  { parameters: object; responses: object }
>;

type ContentOf<Message> = Message extends { content: infer Content } ? Content[keyof Content] : undefined;

type Successes<Responses> = Responses[Exclude<keyof Responses, 'default'>];

/** The parameters of a route's path and query. */
export type Params<M extends Method, R extends Route<M>> = Pick<
  Operation<M, R>['parameters'],
  Extract<keyof Operation<M, R>['parameters'], 'path' | 'query'>
>;

export type Query<R extends Route<'get'>> =
  Params<'get', R> extends { query?: infer Q } ? NonNullable<Q> : never;

export type Body<M extends Method, R extends Route<M>> =
  Operation<M, R> extends { requestBody?: infer Request } ? ContentOf<NonNullable<Request>> : never;

export type Answer<M extends Method, R extends Route<M>> = ContentOf<Successes<Operation<M, R>['responses']>>;

/** The routes that answer with a page of a list. */
export type ListRoute = {
  [R in Route<'get'>]: Answer<'get', R> extends { items: unknown[]; next: string | null } ? R : never;
}[Route<'get'>];

export type Item<R extends ListRoute> = Answer<'get', R> extends { items: (infer Each)[] } ? Each : never;

/** Query parameters as they stand in the page's URL. The names are checked here, and the values by the server. */
export type Filters<R extends Route<'get'>> = Partial<Record<keyof Query<R>, string>>;
