import type { CompletionContext, CompletionResult } from '@codemirror/autocomplete';
import { sqlName } from '@laketender/contracts/sql';
import { fetchColumns, searchCatalog } from '../api/sql.ts';

const NAMED = /\b(?:from|join)\s+(?:"((?:[^"]|"")+)"|(\w+)(?![\w(]))/gi;
const MAX_TABLES = 8;

/**
 * Suggests catalog names after FROM and JOIN, and elsewhere the columns of the tables that the query names.
 */
export async function completeNames(context: CompletionContext): Promise<CompletionResult | null> {
  const word = context.matchBefore(/"[^"\s]*|\w*/);
  if (!word) return null;
  const text = context.state.doc.toString();
  const isTable = /\b(from|join)\s+$/i.test(text.slice(0, word.from));
  if (word.text === '' && !context.explicit && !isTable) return null;
  const optionOf = (name: string, detail: string) => ({
    label: word.text.startsWith('"') ? `"${name}` : name,
    displayLabel: name,
    apply: /^[a-z_]\w*$/i.test(name) && !word.text.startsWith('"') ? name : sqlName(name),
    detail,
    boost: 1,
  });
  // A failed lookup only means no suggestions. Running the query reports the error.
  if (isTable) {
    const entries = await searchCatalog(word.text.replace('"', '')).catch(() => []);
    return { from: word.from, options: entries.map(({ name, kind }) => optionOf(name, kind)) };
  }
  const tables = new Set(
    [...text.matchAll(NAMED)].map(([, quoted, plain = '']) => quoted?.replaceAll('""', '"') ?? plain),
  );
  const columns = await Promise.all(
    [...tables].slice(0, MAX_TABLES).map((name) => fetchColumns(name).catch(() => [])),
  );
  const options = columns.flat().map(({ name, type }) => optionOf(name, type.toLowerCase().slice(0, 30)));
  return { from: word.from, options, validFor: /^\w*$/ };
}
