// Writes the types of the dashboard's REST client, from the OpenAPI document that the built command serves.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import openapiTS, { astToString, COMMENT_HEADER } from 'openapi-typescript';

const PREFIX = '/api/v1';
const [output] = process.argv.slice(2);

const document = await fetchDocument();
const routes = Object.entries(document.paths).filter(([path]) => path.startsWith(`${PREFIX}/`));
const paths = Object.fromEntries(routes.map(([path, route]) => [path.slice(PREFIX.length), route]));
// A request may leave out a field that has a default.
const types = await openapiTS({ ...document, paths }, { defaultNonNullable: false });
mkdirSync(dirname(output), { recursive: true });
writeFileSync(output, COMMENT_HEADER + astToString(types));

async function fetchDocument() {
  const folder = mkdtempSync(join(tmpdir(), 'laketender-api-types-'));
  // The empty environment keeps the server away from any real database.
  const server = spawn(process.execPath, ['bin/laketender.js', 'up', '--port', '0', '--data-dir', folder], {
    env: {},
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const ended = once(server, 'exit');
  try {
    for await (const line of createInterface(server.stdout)) {
      const [, url] = /API docs: (\S+)\/docs$/.exec(line) ?? [];
      if (url) return await (await fetch(`${url}/openapi.json`)).json();
    }
    throw new Error('The server ended before it listened.');
  } finally {
    server.kill();
    await ended;
    rmSync(folder, { recursive: true });
  }
}
