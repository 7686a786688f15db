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
])('has %s as the code gives it; `npm run docs` writes it anew', async (name, blocks) => {
  const path = join(ROOT, 'docs/reference', name);
  await expect(await pageOf(path, await blocks())).toMatchFileSnapshot(path);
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
