import { MIN_MEMORY_BYTES } from '@laketender/engine/duckdb/memory';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { readRows } from '../../../../testing/rows.ts';
import {
  archiveTable,
  cleanTable,
  clusterTable,
  compactTable,
  createSavepoint,
  deleteSavepoint,
  expirePartitions,
  maintainMetadata,
  restoreTable,
  rollBackTable,
} from '../../../../testing/services.ts';
import { QUICK } from '../../../../testing/stand-in-service.ts';
import { LONG_AGO, put, uncomplete } from '../undone-tables.ts';

/** One file group at a time, so that changes come in one order. Whoever else of ours is silent counts as dead. */
export const OPTIONS = {
  lock: { provider: 'filesystem' },
  timezone: 'UTC',
  memoryBytes: MIN_MEMORY_BYTES,
  timing: { ...QUICK, beatMs: 1e9, ownExpiryMs: 0 },
};

const KEEP_FEW = { keepMin: 2, keepMax: 2 };

const compact = (path, options = OPTIONS) => compactTable(path, options);
const cluster = (path, options = OPTIONS) => clusterTable(path, { ...options, sortBy: ['id'] });
const archive = (path, options = OPTIONS) => archiveTable(path, { ...options, ...KEEP_FEW });
const maintain = (path, options = OPTIONS) =>
  maintainMetadata(path, { ...options, ...KEEP_FEW, force: true });
const expire = (path, options = OPTIONS) =>
  expirePartitions(path, { ...options, olderThanDays: 1e-6, partitions: ['east'] });

async function savepointSecondWrite(path) {
  const instant = (await openTable(path)).timeline.completedWrites[1].time;
  await createSavepoint(path, { ...OPTIONS, instant });
  return { instant };
}

/**
 * Each service, with work to do on a table that Hudi wrote. `prepare` gives further options for `run`, and `done`
 * is how a run refuses once the job is done. `passesThrough` gives the rows that readers may see on the way.
 */
const SERVICES = [
  { service: 'compaction', run: compact },
  { service: 'clustering', run: cluster },
  { service: 'clustering under a record index', table: 'mor_record_index', versions: [9], run: cluster },
  { service: 'expiry', run: expire, done: /has no files in a partition/ },
  {
    service: 'cleaning',
    async prepare(path) {
      await expire(path);
      await compact(path);
    },
    run: (path, options) => cleanTable(path, { ...options, keepVersions: 1 }),
  },
  {
    service: 'archival',
    async prepare(path) {
      await compact(path);
      await maintain(path);
    },
    run: archive,
  },
  {
    service: 'metadata upkeep',
    table: 'mor_metadata_indexes',
    async prepare(path) {
      await maintain(path);
      await archive(path);
      await compact(path);
    },
    run: maintain,
  },
  {
    service: 'rollback',
    async prepare(path) {
      put(path, `.hoodie/.heartbeat/${await uncomplete(path)}`, '', LONG_AGO);
    },
    run: rollBackTable,
  },
  {
    service: 'rollback by markers',
    table: 'mor_failed_write',
    versions: [6, 8],
    run: (path, options) => rollBackTable(path, { ...options, force: true }),
  },
  { service: 'savepoint', run: createSavepoint },
  {
    service: 'deletion of a savepoint',
    prepare: savepointSecondWrite,
    run: deleteSavepoint,
    done: /has no savepoint/,
  },
  {
    service: 'restore',
    async prepare(path) {
      const { instant } = await savepointSecondWrite(path);
      await compact(path);
      return { savepoint: instant };
    },
    run: restoreTable,
    async passesThrough(copy, { savepoint }) {
      const states = [];
      while ((await uncomplete(copy)) > savepoint) states.push(await readRows(copy));
      return states;
    },
  },
];

export const SCENARIOS = SERVICES.flatMap(({ table = 'mor_rolled_back', versions = [6, 8, 9], ...rest }) =>
  versions.map((version) => ({
    ...rest,
    version,
    table: `v${version}_${table}`,
    name: `${rest.service} on version ${version}`,
  })),
);

export function scenarioOf(service, version) {
  return SCENARIOS.find((each) => each.service === service && each.version === version);
}

/** In the long form all, and in the quick one each service on one table version, in turn. */
export function oneVersionEach(turn) {
  return SERVICES.map(({ service, versions = [6, 8, 9] }, position) =>
    scenarioOf(service, versions[(position + turn) % versions.length]),
  );
}
