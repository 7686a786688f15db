import type { DerivedKind } from '@laketender/contracts/derived';
import type { Store } from '@laketender/store/store';
import { z } from 'zod';
import { derivationsOf, tablesOf, type Teams } from './teams.ts';

interface Subject {
  /** The route parameter that names the resource. */
  by: 'id' | 'name';
  /** Returns 1 if the resource exists and belongs to one of the caller's teams, and otherwise 0. */
  count: (db: Store['db'], key: string, caller: Teams) => Promise<number> | number;
}

const isUuid = (key: string): boolean => z.uuid().safeParse(key).success;

function byId(count: Subject['count']): Subject {
  return { by: 'id', count: (db, id, caller) => (isUuid(id) ? count(db, id, caller) : 0) };
}

function derived(kind: DerivedKind): Subject {
  return {
    by: 'id',
    count: (db, id, caller) => {
      const OR = [{ table: { name: id } }, ...(isUuid(id) ? [{ id }] : [])];
      return db.derivation.count({ where: { kind, OR, ...derivationsOf(caller) } });
    },
  };
}

/**
 * The kinds of resource that a route's path can name, and how to check that one belongs to a caller's teams.
 */
export const SUBJECTS = {
  table: byId((db, id, caller) => db.table.count({ where: { id, ...tablesOf(caller) } })),
  job: byId((db, id, caller) => db.job.count({ where: { id, table: tablesOf(caller) } })),
  ingestion: byId((db, id, caller) => db.ingestion.count({ where: { id, table: tablesOf(caller) } })),
  pipeline: derived('pipeline'),
  projection: derived('projection'),
  snapshot: {
    by: 'name',
    count: (db, name, caller) => db.snapshot.count({ where: { name, table: tablesOf(caller) } }),
  },
  schedule: {
    by: 'name',
    count: (db, name, caller) => db.snapshotSchedule.count({ where: { name, table: tablesOf(caller) } }),
  },
  view: {
    by: 'name',
    count: (db, name, caller) => db.view.count({ where: { name, table: tablesOf(caller) } }),
  },
} satisfies Record<string, Subject>;
