import { readdirSync, rmSync } from 'node:fs';
import { defineConfig } from 'tsdown';

export default defineConfig({
  entry: {
    main: 'apps/cli/src/main.ts',
    'database-process': 'libs/store/src/embedded/database-process.ts',
    'task-process': 'apps/worker/src/task-process.ts',
    'finisher-thread': 'libs/engine/src/base-file/finisher-thread.ts',
  },
  // The Spark engine looks for its driver beside its own code.
  copy: [{ from: 'libs/services/src/spark/driver/*.py', to: 'dist/driver' }],
  platform: 'node',
  target: 'node20.19',
  fixedExtension: false,
  hash: false,
  dts: false,
  report: false,
  logLevel: 'warn',
  // Only our own workspaces are bundled. Any other package must be a dependency of the root package.
  deps: { onlyBundle: [] },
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
