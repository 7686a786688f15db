import type { paths } from './generated/schema.ts';

export type Method = 'get' | 'put' | 'post' | 'patch' | 'delete';

/** The routes in the OpenAPI document that accept the method `M`, such as `/tables/{id}`. */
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

/** The GET routes that return one page of a list. */
export type ListRoute = {
  [R in Route<'get'>]: Answer<'get', R> extends { items: unknown[]; next: string | null } ? R : never;
}[Route<'get'>];

export type Item<R extends ListRoute> = Answer<'get', R> extends { items: (infer Each)[] } ? Each : never;

/** Query parameters as strings from the page's URL. This type checks the names, and the server the values. */
export type Filters<R extends Route<'get'>> = Partial<Record<keyof Query<R>, string>>;
