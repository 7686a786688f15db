import type { Db } from '../sql.ts';
import type { Announce } from '../tasks/kinds.ts';

/** Reads and changes one aggregate, and announces the tasks that its changes make due. */
export abstract class Repository {
  constructor(
    protected readonly db: Db,
    protected readonly announce: Announce,
  ) {}
}
