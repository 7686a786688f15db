// Enforces the layout of docs/contributing/architecture.md: no cycle, and no import that it forbids.
const SERVER = ['@nestjs', '@prisma', 'pg', 'bullmq', 'ioredis'];
const TABLES = ['common', 'hadoop', 'storage', 'locks', 'table-format'];
const ROWS = [...TABLES, 'engine'];
const SHARED = [...TABLES, 'security', 'contracts', 'policy', 'store', 'sources', 'metastores', 'services'];

/** For each workspace: the workspaces that it may import, and the outside packages that it may not. */
const LAYERS = {
  'libs/common': { ours: [], banned: ['@duckdb', ...SERVER] },
  'libs/hadoop': { ours: ['common'], banned: ['@duckdb', ...SERVER] },
  'libs/storage': { ours: ['common', 'hadoop'], banned: ['@duckdb', ...SERVER] },
  'libs/locks': { ours: ['common', 'hadoop', 'storage'], banned: ['@duckdb', ...SERVER] },
  'libs/table-format': { ours: ['common', 'storage', 'locks'], banned: ['@duckdb', ...SERVER] },
  'libs/security': { ours: TABLES, banned: ['@duckdb', ...SERVER] },
  'libs/engine': { ours: TABLES, banned: SERVER },
  'libs/services': { ours: [...ROWS, 'contracts'], banned: SERVER },
  'libs/query': { ours: ROWS, banned: SERVER },
  'libs/sources': { ours: [...TABLES, 'security', 'contracts'], banned: ['@duckdb', '@nestjs', '@prisma'] },
  'libs/metastores': { ours: [...TABLES, 'contracts'], banned: ['@duckdb', ...SERVER] },
  'libs/contracts': { ours: ['common', 'locks'], banned: ['@duckdb', ...SERVER] },
  'libs/policy': { ours: ['locks', 'contracts'], banned: ['@duckdb', ...SERVER] },
  'libs/store': { ours: ['common', 'locks', 'contracts'], banned: ['@duckdb'] },
  'libs/observer': { ours: SHARED, banned: ['@duckdb', '@nestjs'] },
  'apps/api': { ours: [...SHARED, 'observer'], banned: ['@duckdb'] },
  'apps/worker': { ours: [...SHARED, 'observer', 'engine', 'query'], banned: [] },
  'apps/web': { ours: ['locks', 'contracts', 'policy'], banned: SERVER },
  'apps/cli': { ours: [...SHARED, 'observer', 'engine', 'api', 'worker'], banned: [] },
};

/** These modules import nothing, and every layer reads them. */
const READ_EVERYWHERE = '^libs/contracts/src/(writer-profile|table-features)\\.ts$';

/** The modules that the dashboard can load. The rest of libs/locks is reached only through `#node/` imports. */
const BROWSER_SAFE = [
  '^(libs/(contracts|policy)|apps/web)/',
  '^libs/common/src/(errors|text-schemas)\\.ts$',
  '^libs/hadoop/src/hive/address\\.ts$',
  '^libs/locks/src/(hudi-settings|lock-spec|not-in-browser|provider|registry)\\.ts$',
  '^libs/locks/src/providers/[^/]+/(provider|spec)\\.ts$',
];

const layerRules = Object.entries(LAYERS).flatMap(([workspace, { ours, banned }]) => [
  {
    name: `layer-of-${workspace}`,
    from: { path: `^${workspace}/` },
    to: {
      path: '^(libs|apps)/',
      pathNot: [`^${workspace}/`, READ_EVERYWHERE, ...ours.map((name) => `^(libs|apps)/${name}/`)],
    },
  },
  ...banned.map((name) => ({
    name: `${name}-in-${workspace}`,
    from: { path: `^${workspace}/` },
    to: { path: `^node_modules/${name}/` },
  })),
]);

const rules = [
  { name: 'file-cycle', from: {}, to: { circular: true } },
  { name: 'folder-cycle', scope: 'folder', from: { path: '^(libs|apps)/' }, to: { circular: true } },
  ...layerRules,
  {
    // The API imports the observation and the doctor's quick checks, and must read no rows through them.
    name: 'duckdb-reachable-from-the-api',
    from: { path: '^apps/api/src/' },
    to: { path: ['^libs/engine/src/duckdb/', '^node_modules/@duckdb/'], reachable: true },
  },
  {
    name: 'database-outside-the-repositories',
    from: { path: '^(apps|libs)/[^/]+/src/', pathNot: '^libs/store/' },
    to: { path: ['^libs/store/src/(generated|sql)/', '^node_modules/@prisma/'] },
  },
  {
    name: 'node-in-the-browser',
    from: { path: BROWSER_SAFE },
    to: { dependencyTypes: ['core'] },
  },
  {
    name: 'server-module-in-the-browser',
    from: { path: BROWSER_SAFE },
    to: { path: '^(libs|apps)/', pathNot: BROWSER_SAFE, dependencyTypesNot: ['aliased-subpath-import'] },
  },
  {
    name: 'relative-import-of-another-workspace',
    from: { path: '^((?:libs|apps)/[^/]+)/' },
    to: { dependencyTypes: ['local'], path: '^(libs|apps)/', pathNot: '^$1/' },
  },
  { name: 'unresolved', from: {}, to: { couldNotResolve: true } },
];

export default {
  forbidden: rules.map((rule) => ({ severity: 'error', ...rule })),
  options: {
    doNotFollow: { path: ['node_modules', '/generated/'] },
    tsPreCompilationDeps: true,
    skipAnalysisNotInRules: true,
    enhancedResolveOptions: {
      exportsFields: ['exports'],
      conditionNames: ['import', 'require', 'node', 'default', 'types'],
    },
  },
};
