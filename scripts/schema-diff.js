// Compares prisma/schema.prisma with what the migrations build, through the WebAssembly build of
// Prisma's schema engine. The native one is a download that closed networks do not allow.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { PGlite } from '@electric-sql/pglite';
import { bindMigrationAwareSqlAdapterFactory } from '@prisma/driver-adapter-utils';
import { PrismaPg } from '@prisma/adapter-pg';
import * as bindings from '@prisma/schema-engine-wasm/schema_engine_bg';
import pg from 'pg';

const PRISMA = new URL('../prisma/', import.meta.url);
const [CHAR, TEXT] = [18, 25];

/** Gives the SQL that the migrations lack, or undefined when they match the schema. */
export async function missingSql() {
  const db = await PGlite.create();
  try {
    for (const name of readdirSync(new URL('migrations', PRISMA)).sort()) {
      const file = new URL(`migrations/${name}/migration.sql`, PRISMA);
      if (existsSync(file)) await db.exec(readFileSync(file, 'utf8'));
    }
    const content = readFileSync(new URL('schema.prisma', PRISMA), 'utf8');
    const files = [{ path: 'schema.prisma', content }];
    const engine = await startEngine(content, poolOver(db));
    const { exitCode, stdout } = await engine.diff({
      from: { tag: 'schemaDatasource', files, configDir: '.' },
      to: { tag: 'schemaDatamodel', files },
      script: true,
      exitCode: true,
      filters: { externalTables: [], externalEnums: [] },
    });
    return exitCode === 0 ? undefined : stdout;
  } finally {
    await db.close();
  }
}

async function startEngine(schema, pool) {
  const wasm = new URL('schema_engine_bg.wasm', import.meta.resolve('@prisma/schema-engine-wasm'));
  const { instance } = await WebAssembly.instantiate(readFileSync(wasm), {
    './schema_engine_bg.js': bindings,
  });
  bindings.__wbg_set_wasm(instance.exports);
  instance.exports.__wbindgen_start();
  const adapter = bindMigrationAwareSqlAdapterFactory(new PrismaPg(pool));
  return bindings.SchemaEngine.new({ datamodels: [['schema.prisma', schema]] }, () => {}, adapter);
}

/** A pool that never connects, and answers from PGlite in the form that the engine can read. */
function poolOver(db) {
  const pool = new pg.Pool();
  pool.query = async ({ text, values }) => {
    const result = await db.query(text, values, { rowMode: 'array' });
    // The engine knows neither the "char" type nor PostgreSQL 18's NOT NULL constraints.
    const fields = result.fields.map((field) =>
      field.dataTypeID === CHAR ? { ...field, dataTypeID: TEXT } : field,
    );
    const kind = fields.findIndex((field) => field.name === 'constraint_type');
    return { fields, rows: result.rows.filter((row) => row[kind] !== 'n') };
  };
  return pool;
}
