import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import globals from 'globals';
import tseslint from 'typescript-eslint';

const LIBRARIES = ['table-format', 'engine', 'policy', 'contracts', 'store', 'sources'];
const SERVER_PACKAGES = ['@nestjs/*', '@prisma/*', 'pg', 'bullmq', 'ioredis'];
const USE_A_RESOURCE_MODULE = "Call the API through the resource's module in apps/web/src/api.";

/** For each folder: the workspaces that it may import, and the outside packages that it may not. */
const LAYERS = {
  'libs/table-format': { ours: [], banned: ['@duckdb/*', ...SERVER_PACKAGES] },
  'libs/engine': { ours: ['table-format'], banned: SERVER_PACKAGES },
  'libs/policy': { ours: ['contracts'], banned: ['node:*', '@duckdb/*', ...SERVER_PACKAGES] },
  'libs/contracts': { ours: [], banned: ['node:*', '@duckdb/*', ...SERVER_PACKAGES] },
  'libs/store': { ours: ['contracts'], banned: ['@duckdb/*'] },
  'libs/sources': { ours: ['contracts', 'table-format'], banned: ['@duckdb/*', '@nestjs/*', '@prisma/*'] },
  // The API touches no rows, so it has no use for the engine.
  'apps/api': { ours: LIBRARIES.filter((name) => name !== 'engine'), banned: ['@duckdb/*'] },
  'apps/worker': { ours: LIBRARIES, banned: [] },
  'apps/web': { ours: ['contracts', 'policy'], banned: ['node:*'] },
  'apps/cli': { ours: [...LIBRARIES, 'api', 'worker'], banned: [] },
};

const layerRules = Object.entries(LAYERS).map(([folder, { ours, banned }]) => ({
  files: [`${folder}/src/**`],
  rules: {
    'no-restricted-imports': [
      'error',
      {
        patterns: [
          {
            // The writer profile imports nothing, and every layer reads it.
            regex: `^@laketender/(?!(${[...ours, 'contracts/writer-profile'].join('|')})(/|$))`,
            message: `${folder} may not import this: see docs/contributing/architecture.md.`,
          },
          ...banned.map((name) => ({
            group: [name],
            message: `${folder} may not import this: see docs/contributing/architecture.md.`,
          })),
          { regex: '^(\\.\\./)+.*/src(/|$)', message: 'Import another workspace by its package name.' },
        ],
      },
    ],
  },
}));

export default defineConfig(
  globalIgnores(['**/dist/', '**/generated/', '.laketender/']),
  js.configs.recommended,
  tseslint.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['{libs,apps}/*/src/**/*.{ts,tsx}'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { '@typescript-eslint/explicit-module-boundary-types': 'error' },
  },
  layerRules,
  {
    files: ['apps/web/src/**'],
    ignores: ['apps/web/src/api/**'],
    rules: {
      'no-restricted-globals': ['error', { name: 'fetch', message: USE_A_RESOURCE_MODULE }],
      '@typescript-eslint/no-restricted-imports': [
        'error',
        {
          patterns: [
            { regex: '/api/core/(client|queries)', allowTypeImports: true, message: USE_A_RESOURCE_MODULE },
          ],
        },
      ],
    },
  },
);
