import { readdirSync, rmSync } from 'node:fs';
import { defineConfig } from 'tsdown';

/**
 * Packages that a table command loads, and that consist of many small files. Node takes several times as long to
 * load them file by file.
 */
const BUNDLED = ['@duckdb/node-api', 'avsc', 'hyparquet', 'hyparquet-writer', 'zod'];

export default defineConfig({
  entry: {
    main: 'apps/cli/src/main.ts',
    'database-process': 'libs/store/src/embedded/database-process.ts',
    'task-process': 'apps/worker/src/task-process.ts',
    'engine-thread': 'libs/engine/src/engine-thread.ts',
  },
  // The Spark engine looks for its driver beside its own code.
  copy: [
    { from: 'libs/services/src/spark/driver/*.py', to: 'dist/driver' },
    ...BUNDLED.map((name) => ({ from: `node_modules/${name}/LICENSE`, to: `dist/licenses/${name}` })),
  ],
  platform: 'node',
  target: 'node20.19',
  fixedExtension: false,
  hash: false,
  dts: false,
  report: false,
  logLevel: 'warn',
  // Any package that is not bundled must be a dependency of the root package.
  deps: {
    alwaysBundle: BUNDLED.map((name) => new RegExp(`^${name}($|/)`)),
    onlyBundle: BUNDLED,
  },
  plugins: [
    {
      // The native library is found from the package that depends on it, wherever that is installed.
      name: 'duckdb-bindings',
      resolveId: (id) => (id === '@duckdb/node-bindings' ? `\0${id}` : null),
      load: (id) =>
        id === '\0@duckdb/node-bindings'
          ? `const { createRequire } = require('node:module');
             const api = createRequire(import.meta.url).resolve('@duckdb/node-api');
             module.exports = createRequire(api)('@duckdb/node-bindings');`
          : null,
    },
  ],
  // Leftovers are removed after the build, not before it, so that a running server can still fork its jobs.
  clean: false,
  hooks: {
    'build:done': ({ chunks }) => {
      const written = new Set(chunks.map((chunk) => chunk.fileName));
      for (const file of readdirSync('dist')) {
        if (file.endsWith('.js') && !written.has(file)) rmSync(`dist/${file}`, { force: true });
      }
    },
  },
});
