/** The lock that a table's writers use, as its operator declares it. */
export type LockSpec =
  /** Nothing else writes to the table. */
  | { provider: 'none' }
  /** `path` is the writers' `hoodie.write.lock.filesystem.path`: the folder that holds the file `lock`. */
  | { provider: 'filesystem'; path?: string };
