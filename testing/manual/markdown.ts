import { format, resolveConfig } from 'prettier';

export const GENERATED = '<!-- `npm run docs` writes this page from the code. -->';

export const code = (text: string): string => `\`${text}\``;

export function tableOf(header: string[], rows: string[][]): string {
  return [header, header.map(() => '---'), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`)
    .join('\n');
}

/** Joins the blocks, and formats them as the linter wants the file at `path`. */
export async function pageOf(path: string, blocks: string[]): Promise<string> {
  return format(blocks.join('\n\n'), { ...(await resolveConfig(path)), filepath: path });
}
