import { messageOf } from '@laketender/common/errors';
import {
  CREATABLE_VERSIONS,
  DEFAULT_TABLE_VERSION,
  type CreatableVersion,
} from '@laketender/contracts/table-features';
import type { WriteOperation } from '@laketender/engine/write/receipt';
import type { FileWriteOutcome } from '@laketender/engine/write/write-file';
import { openStorage } from '@laketender/storage/open-storage';
import type { TypedColumn } from '@laketender/table-format/record/change';
import { parseColumnType } from '@laketender/table-format/record/column-types';
import { isTable } from '@laketender/table-format/write/create-table';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { parseSize } from '../server/flags.ts';
import { lockSpecOf, TABLE_PATH, withChangeOptions, type ChangeFlags } from '../table/flags.ts';
import { interruption, print, printJson } from '../table/terminal.ts';
import { atLeast, parseColumns } from '../table/value-parsers.ts';
import { counted, describeCost, describeTotals } from '../table/words.ts';
import { writerOf } from '../table/writer-flags.ts';

interface WriteFlags extends Omit<ChangeFlags, 'lock'> {
  lock?: string;
  op: WriteOperation;
  key?: string[];
  ordering?: string;
  partitionBy?: string[];
  type?: keyof typeof TYPES;
  tableVersion?: `${CreatableVersion}`;
  partialUpdates?: boolean;
  buckets?: number;
  bucketFields?: string[];
  column?: TypedColumn[];
  missingAsNull?: boolean;
  encoding?: string;
  dateOrder?: 'dmy' | 'mdy';
  decimalMark?: '.' | ',';
  fileSize?: number;
  memory?: number;
}

const TYPES = { mor: 'MERGE_ON_READ', cow: 'COPY_ON_WRITE' } as const;

export function registerWrite(program: Command): void {
  const command = program
    .command('write')
    .description('commit the rows of a CSV, JSON Lines or Parquet file; creates the table if there is none')
    .argument('<path>', TABLE_PATH)
    .argument('<file>', 'the rows')
    .option('--key <columns>', 'the record key, with commas between several columns', parseColumns)
    .option('--ordering <column>', 'of two versions of a key, the one with the greater value wins')
    .option('--partition-by <columns>', 'the columns that make a partition', parseColumns)
    .addOption(
      new Option('--type <type>', 'merge-on-read, the default, or copy-on-write').choices(['mor', 'cow']),
    )
    .addOption(
      new Option('--op <operation>', 'what to do with each row')
        .choices(['upsert', 'insert', 'bulk-insert', 'delete'])
        .default('upsert'),
    )
    .addOption(
      new Option('--table-version <version>', `of a new table (default: ${DEFAULT_TABLE_VERSION})`).choices(
        CREATABLE_VERSIONS.map(String),
      ),
    )
    .option('--partial-updates', 'in a new table, a null leaves the stored value as it is')
    .option('--buckets <count>', 'with --index BUCKET: how many each partition has', atLeast(1))
    .option(
      '--bucket-fields <columns>',
      "with --index BUCKET: the key's columns that decide the bucket",
      parseColumns,
    )
    .option(
      '--column <name:type>',
      'the type of a new column, such as price:decimal(10,2); can be repeated',
      parseColumn,
    )
    .option('--missing-as-null', "let the file lack columns of the table's")
    .option('--encoding <name>', 'of a text file that is not UTF-8, such as windows-1252')
    .addOption(new Option('--date-order <order>', 'of dates such as 01/02/2024').choices(['dmy', 'mdy']))
    .addOption(new Option('--decimal-mark <mark>', 'of numbers such as 1,234').choices(['.', ',']))
    .option('--file-size <size>', 'up to which a file takes new keys (default: 120MB)', parseSize)
    .option('--memory <size>', 'memory for the whole command (default: 1GB)', parseSize);
  withChangeOptions(command, { needsLock: false }).action(write);
}

async function write(path: string, file: string, flags: WriteFlags, command: Command): Promise<void> {
  const exists = await isTable(openStorage(path));
  if (exists && flags.lock === undefined)
    command.error("error: the table exists, so option '--lock <provider>' is required");
  if (!exists && flags.key === undefined && flags.op !== 'delete')
    command.error("error: there is no table yet, so option '--key <columns>' is required");
  const { writeFile } = await import('@laketender/engine/write/write-file');
  const outcome = await writeFile(path, file, {
    ...flags,
    operation: flags.op,
    columns: flags.column,
    fileBytes: flags.fileSize,
    memoryBytes: flags.memory,
    lock: lockSpecOf({ ...flags, lock: flags.lock ?? 'none' }, command),
    writer: writerOf(flags),
    type: flags.type && TYPES[flags.type],
    tableVersion: flags.tableVersion && (Number(flags.tableVersion) as CreatableVersion),
    signal: interruption(),
    onProgress: (message) => console.error(message),
  });
  await (flags.json ? printJson(outcome) : print(describe(outcome).map((line) => `${line}\n`)));
}

function describe(outcome: FileWriteOutcome): string[] {
  const { status, created, instant, records, addedColumns, baseFiles, logFiles, bytes } = outcome;
  if (status === 'nothing-to-do') return ['Nothing to write.'];
  const keys = (['inserted', 'updated', 'deleted'] as const).map(
    (what) => `${outcome[what].toLocaleString('en')} ${what}`,
  );
  const done = created ? `Created the table, and committed ${instant}` : `Committed ${instant}`;
  const planned = created ? 'Would create the table, and commit' : 'Would commit';
  return [
    `${status === 'done' ? `${done}:` : planned} ${counted(records, 'record')}`,
    `  keys      ${keys.join(', ')}`,
    ...(addedColumns.length > 0 ? [`  columns   added ${addedColumns.join(', ')}`] : []),
    ...(status === 'done'
      ? [
          `  files     ${describeTotals({ files: baseFiles + logFiles, bytes })}`,
          `  took      ${describeCost(outcome)}`,
        ]
      : []),
  ];
}

function parseColumn(text: string, earlier: TypedColumn[] = []): TypedColumn[] {
  const [, name, type] = /^(.+):([^:]+)$/.exec(text) ?? [];
  if (!name || !type) throw new InvalidArgumentError('Give a name and a type, such as price:decimal(10,2).');
  try {
    return [...earlier, { name, type: parseColumnType(type) }];
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}
