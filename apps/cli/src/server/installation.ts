import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

// This module runs from the bundle, all of whose files are directly in dist/.
const inPackage = (path: string) => fileURLToPath(new URL(`../${path}`, import.meta.url));

/** The parts of the package that are not imported. Each is also in `files` in package.json. */
export const installation = {
  version: (JSON.parse(readFileSync(inPackage('package.json'), 'utf8')) as { version: string }).version,
  databaseProgram: inPackage('dist/database-process.js'),
  taskProgram: inPackage('dist/task-process.js'),
  dashboardFolder: inPackage('dist/web'),
  migrationsFolder: inPackage('prisma/migrations'),
  demoArchive: (name: string): string => inPackage(`fixtures/tables/${name}/table.tar.gz`),
};
