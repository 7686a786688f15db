import type { ReadFormat, ReadOptions } from '@laketender/engine/read/read-table';
import type { Selection } from '@laketender/engine/read/relation';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { Option, type Command } from 'commander';
import { parseSize, wholeNumber } from '../server/flags.ts';
import { RemoteCheckpoint } from '../table/checkpoint.ts';
import { TABLE_PATH } from '../table/flags.ts';
import { interruption, print, waitUnlessAborted } from '../table/terminal.ts';
import { parseZone } from '../table/value-parsers.ts';
import { parseRelease } from '../table/writer-flags.ts';

interface ReadFlags {
  format?: ReadFormat;
  json?: boolean;
  readOptimized?: boolean;
  asOf?: string;
  since?: string;
  changes?: boolean;
  follow?: boolean;
  interval: number;
  consumer?: string;
  timezone?: string;
  writerRelease?: string;
  memory?: number;
}

export function registerRead(program: Command): void {
  const formats: ReadFormat[] = ['table', 'jsonl', 'csv', 'parquet'];
  const ofRanges = ['since', 'changes', 'follow', 'consumer'];
  const command: Command = program
    .command('read')
    .description("print a table's rows, with Hudi's meta columns")
    .argument('<path>', TABLE_PATH)
    .option('--as-of <time>', 'as the table was at an instant or a time; with --since, where the range ends')
    .option(
      '--since <time>',
      'only the rows that were written after an instant or a time; 0 is the beginning',
    )
    .option('--changes', 'each insert, update and delete, with the row before and after it')
    .addOption(new Option('--follow', 'go on reading new commits, as JSON Lines').conflicts(['asOf', 'json']))
    .option('--interval <seconds>', 'between two polls of --follow', wholeNumber(1, 86_400), 60)
    .option(
      '--consumer <url>',
      'start at the checkpoint at this API address, and move it on (token: LAKETENDER_TOKEN)',
    )
    .addOption(
      new Option('--read-optimized', 'read only the base files, without what their logs change').conflicts(
        ofRanges,
      ),
    )
    .addOption(new Option('--format <format>', 'how to print the rows (default: table)').choices(formats))
    .addOption(new Option('--json', 'print one JSON document: an array of rows').conflicts('format'))
    .option('--timezone <zone>', "the writers' time zone, to place a time on a LOCAL timeline", parseZone)
    .option('--writer-release <release>', "the writers' release of Hudi, whose merge to follow", parseRelease)
    .option('--memory <size>', 'memory for the whole command (default: 1GB)', parseSize)
    .action(async (path: string, flags: ReadFlags) => {
      if (flags.format === 'parquet' && process.stdout.isTTY)
        command.error('error: Parquet is binary. Redirect it to a file.');
      if (flags.follow && (flags.format ?? 'jsonl') !== 'jsonl')
        command.error('error: --follow prints only jsonl.');
      if (flags.consumer !== undefined && !/^https?:\/\/.+\/consumers\/[^/]+$/.test(flags.consumer))
        command.error(
          'error: --consumer takes an address such as http://HOST/api/v1/tables/ID/consumers/NAME.',
        );
      await read(path, flags);
    });
}

async function read(path: string, flags: ReadFlags): Promise<void> {
  const { readTable } = await import('@laketender/engine/read/read-table');
  const { asOf, changes, follow, readOptimized, timezone } = flags;
  const signal = interruption();
  const format = flags.json ? 'json' : (flags.format ?? (follow ? 'jsonl' : 'table'));
  const printRows = async (selection: Selection, onRange?: ReadOptions['onRange']): Promise<void> => {
    const options = { format, selection, onRange, readOptimized, memoryBytes: flags.memory, signal };
    await print(
      readTable(await openTable(path, { timezone, writer: { release: flags.writerRelease } }), options),
    );
  };
  if (flags.since === undefined && !changes && !follow && flags.consumer === undefined)
    return printRows({ kind: 'snapshot', asOf });

  const checkpoint = flags.consumer === undefined ? undefined : new RemoteCheckpoint(flags.consumer);
  const kept = await checkpoint?.read();
  let since = kept ?? flags.since ?? '0';
  if (kept !== undefined && flags.since !== undefined)
    console.error(`The consumer is at ${kept}, so --since is not used.`);
  let lastNote = '';
  do {
    let end: { until: string; heldBy: string | null } | undefined;
    await printRows(
      { kind: changes ? 'changes' : 'incremental', since, until: asOf },
      (range) => (end = range),
    );
    // The reader of standard output has closed it.
    if (!end) return;
    since = end.until;
    await checkpoint?.save(since);
    const note = `Read up to ${since}.${end.heldBy ? ` Later writes wait for the pending write ${end.heldBy}.` : ''}`;
    if (note !== lastNote) console.error((lastNote = note));
  } while (follow && (await waitUnlessAborted(flags.interval * 1000, signal)));
}
