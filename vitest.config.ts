import { availableParallelism } from 'node:os';
import { defineConfig, type TestProjectInlineConfiguration } from 'vitest/config';

type Options = NonNullable<TestProjectInlineConfiguration['test']>;

const MINUTE = 60_000;
const IS_LONG = process.env.PROVE === '1';

/** Makes a `Deployment` run `api` and `worker` on real PostgreSQL and Redis, in place of `up`. */
const ON_SERVERS = { TEST_ON_SERVERS: '1' };

const QUICK_START = new URL('testing/quick-start.js', import.meta.url).href;

/** The long forms, the installed package and the benchmarks run Node as a user does. */
function nodeOptionsOf(project: string): { NODE_OPTIONS?: string } {
  if (IS_LONG || /^(prove|install|bench-)/.test(project)) return {};
  return { NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} --import=${QUICK_START}` };
}

/** A suite that needs more than Node has a folder of its name in each workspace's `test`. */
const folderOf = (suite: string) => `{libs,apps}/*/test/${suite}/*.test.ts`;

/** Loading the engine takes as long as most files' tests, so the files of `npm test` share their processes. */
const SHARED: Options = { isolate: false, setupFiles: ['testing/reset-after-file.ts'] };

/** A file that replaces a module with `vi.mock` needs a process of its own. */
const MOCKING = [
  'libs/common/test/retry.test.ts',
  'libs/{locks,storage}/test/registry.test.ts',
  'libs/policy/test/writer-settings.test.ts',
  'libs/security/test/table-roots.test.ts',
  'libs/services/test/providers.test.ts',
];

/** Long scenarios through the whole service. They run on real servers, and in the long form on `up` too. */
const SCENARIOS = [
  'apps/api/test/{derived.proof,fleet,ingestions,masks,operations,reading,scheduler}.test.ts',
  'apps/worker/test/interrupted-jobs.test.ts',
];

const PROJECTS: Record<string, Options> = {
  unit: {
    include: ['libs/*/test/{,proof/}*.test.ts', 'apps/web/test/*.test.ts'],
    exclude: MOCKING,
    ...SHARED,
  },
  isolated: { include: MOCKING },
  service: {
    include: ['apps/{api,cli,worker}/test/*.test.ts'],
    exclude: IS_LONG ? [] : SCENARIOS,
    ...SHARED,
  },
  servers: {
    include: [folderOf('servers'), ...(IS_LONG ? ['apps/{api,worker}/test/*.test.ts'] : SCENARIOS)],
    env: ON_SERVERS,
  },
  sources: { include: [folderOf('sources')], env: ON_SERVERS },
  stores: { include: [folderOf('stores')], env: ON_SERVERS, globalSetup: 'testing/hadoop/shared-cluster.ts' },
  live: { include: [folderOf('live')], env: ON_SERVERS },
  browser: { include: [folderOf('browser')] },
  openapi: { include: [folderOf('openapi')] },
  install: { include: [folderOf('install')] },
  prove: {
    include: ['{libs,apps}/*/test/**/*.proof.test.ts'],
    env: { ...ON_SERVERS, PROVE: '1' },
    testTimeout: 60 * MINUTE,
  },
  'bench-jobs': benchmark('jobs', { env: ON_SERVERS, testTimeout: 10 * MINUTE }),
  'bench-ingestion': benchmark('ingestion', {
    env: ON_SERVERS,
    testTimeout: 30 * MINUTE,
    hookTimeout: 10 * MINUTE,
  }),
  'bench-fleet': benchmark('fleet'),
};

/** One file at a time, so that each has the machine to itself. */
function benchmark(name: string, options: Options = {}): Options {
  return {
    include: [`bench/${name}/*.bench.ts`],
    fileParallelism: false,
    disableConsoleIntercept: true,
    ...options,
  };
}

export default defineConfig({
  test: {
    // Without --project, the tests that need only Node.
    project: ['unit', 'isolated', 'service'],
    // The suites import the same modules, which are thus transformed once for all of them.
    experimental: { fsModuleCache: true },
    // Many tests spend their time waiting for a service.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    projects: Object.entries(PROJECTS).map(([name, { env, ...options }]) => ({
      test: {
        name,
        // These limits only keep a broken test from hanging, so they leave room for a busy machine.
        testTimeout: (IS_LONG ? 60 : 5) * MINUTE,
        hookTimeout: 5 * MINUTE,
        expect: { poll: { timeout: MINUTE } },
        // The test tables have a LOCAL timeline, and their writers ran in UTC.
        env: { TZ: 'UTC', ...nodeOptionsOf(name), ...env },
        ...options,
      },
    })),
  },
});
