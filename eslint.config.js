import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import globals from 'globals';
import tseslint from 'typescript-eslint';
import { TABLE_VERSION_RULES } from './scripts/table-version-rules.js';

const USE_A_RESOURCE_MODULE = "Call the API through the resource's module in apps/web/src/api.";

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
  {
    files: ['{libs,apps}/*/src/**/*.{ts,tsx}'],
    ignores: ['libs/contracts/src/table-features.ts'],
    rules: { 'no-restricted-syntax': ['error', ...TABLE_VERSION_RULES] },
  },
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
