import type { Db } from '../sql/statements.ts';
import type { Announce } from '../tasks/kinds.ts';

/** One page of a list. */
export interface PageRange<Key = string> {
  /** The sort key of the last row of the page before. */
  after: Key | undefined;
  take: number;
}

/** Reads and changes one aggregate, and announces the tasks that its changes make due. */
export abstract class Repository {
  constructor(
    protected readonly db: Db,
    protected readonly announce: Announce,
  ) {}
}
