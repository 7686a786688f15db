import { bytesIn } from '@laketender/common/sizes';
import { InvalidArgumentError, Option, type Command } from 'commander';

export interface ListenFlags {
  host: string;
  port: number;
  dataDir: string;
}

export interface WorkFlags {
  concurrency: number;
  memory?: number;
  engine: 'auto' | 'native' | 'spark';
  timeLimit: number;
  querySlots?: number;
  queryTimeLimit: number;
  ingestionSlots: number;
  refreshSlots: number;
}

export function withListenOptions(command: Command): Command {
  return command
    .option('--port <port>', 'port to listen on; 0 picks a free one', wholeNumber(0, 65535), 8080)
    .option('--host <address>', 'address to listen on', '127.0.0.1')
    .option('--data-dir <folder>', 'where state is kept', '.laketender');
}

export function withWorkOptions(command: Command): Command {
  return command
    .option('--concurrency <jobs>', 'how many jobs run at once', wholeNumber(1, 64), 2)
    .option(
      '--memory <size>',
      'memory for each job, query, ingestion or refresh, such as 2GB (default: 1GB)',
      parseSize,
    )
    .addOption(
      new Option('--engine <engine>', 'what runs the jobs that ask for auto')
        .choices(['auto', 'native', 'spark'])
        .default('auto'),
    )
    .option('--time-limit <seconds>', 'how long a job may run', wholeNumber(1, 2_000_000), 21_600)
    .option(
      '--query-slots <queries>',
      'how many queries run at once (default: 2 in the default pool, else 0)',
      wholeNumber(0, 64),
    )
    .option('--query-time-limit <seconds>', 'how long a query may run', wholeNumber(1, 86_400), 60)
    .option('--ingestion-slots <ingestions>', 'how many ingestions run at once', wholeNumber(0, 256), 8)
    .option(
      '--refresh-slots <refreshes>',
      'how many projections and steps are refreshed at once',
      wholeNumber(0, 64),
      2,
    );
}

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
  };
}

export function parseSize(text: string): number {
  const bytes = bytesIn(text);
  if (bytes === null) throw new InvalidArgumentError('Give a size such as 512MB or 2GB.');
  return bytes;
}
