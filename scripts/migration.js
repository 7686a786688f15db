// `migration.js NAME` writes the migration that the schema needs. `migration.js --check` fails if it needs one.
import { mkdirSync, writeFileSync } from 'node:fs';
import { missingSql } from './schema-diff.js';

const [name = ''] = process.argv.slice(2);
if (!/^(--check|\w+)$/.test(name)) {
  console.error('Usage: npm run migration -- NAME, with letters, digits and "_" in the name.');
  process.exit(2);
}

const sql = await missingSql();
if (sql === undefined) {
  console.error('The migrations match prisma/schema.prisma.');
} else if (name === '--check') {
  console.error(`The migrations lack this. Run \`npm run migration -- NAME\`.\n\n${sql}`);
  process.exitCode = 1;
} else {
  const stamp = new Date().toISOString().replace(/\D/g, '').slice(0, 14);
  const folder = new URL(`../prisma/migrations/${stamp}_${name}/`, import.meta.url);
  mkdirSync(folder);
  writeFileSync(new URL('migration.sql', folder), sql);
  console.error(`Wrote prisma/migrations/${stamp}_${name}/migration.sql.`);
}
