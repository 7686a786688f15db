import { variablesPage } from '../../../testing/manual/variables-page.ts';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect, it } from 'vitest';
import { commandsPage } from '../../../testing/manual/commands-page.ts';
import { pageOf } from '../../../testing/manual/markdown.ts';
import { settingsPage } from '../../../testing/manual/settings-page.ts';

const ROOT = join(import.meta.dirname, '../../..');
const manual = readdirSync(join(ROOT, 'docs'), { recursive: true })
  .filter((name) => name.endsWith('.md'))
  .map((name) => join(ROOT, 'docs', name));

const proseOf = (page) => readFileSync(page, 'utf8').replace(/```.*?```/gs, '');

const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

const linksOf = (page) =>
  [...proseOf(page).matchAll(/]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, file, anchor]) => ({
    page,
    target: file ? resolve(dirname(page), file) : page,
    anchor,
  }));

it.each([
  ['commands.md', commandsPage],
  ['profile-settings.md', settingsPage],
  ['variables.md', variablesPage],
])('has %s as the code gives it; `npm run docs` writes it anew', async (name, blocks) => {
  const path = join(ROOT, 'docs/reference', name);
  await expect(await pageOf(path, await blocks())).toMatchFileSnapshot(path);
});

it('lists every variable that the source names', () => {
  const sources = ['apps', 'libs'].flatMap((parent) =>
    readdirSync(join(ROOT, parent)).map((name) => join(ROOT, parent, name, 'src')),
  );
  const named = sources
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
    .filter((file) => file.endsWith('.ts') && !file.includes('generated'))
    .flatMap((file) => readFileSync(file, 'utf8').match(/\bLAKETENDER_[A-Z_]*[A-Z]\b/g) ?? []);
  const page = variablesPage().join();
  expect(named).toContain('LAKETENDER_SPARK_CONF');
  expect(named.filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
});

it('links only to pages and headings that exist', () => {
  const others = ['README.md', 'CHANGELOG.md', 'fixtures/README.md'].map((name) => join(ROOT, name));
  const broken = [...manual, ...others]
    .flatMap(linksOf)
    .filter(({ target, anchor }) => !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor)));
  expect(broken).toEqual([]);
});

it('lists every page of the manual in the README', () => {
  const listed = linksOf(join(ROOT, 'README.md')).map(({ target }) => target);
  expect(manual.filter((page) => !listed.includes(page))).toEqual([]);
});
