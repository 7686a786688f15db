import type {
  ExpiredPartition,
  ExpiryReceipt,
  ExpirySummary,
} from '@laketender/services/expiry/expire-partitions';
import { InvalidArgumentError, Option, type Command } from 'commander';
import {
  printOutcome,
  repeated,
  runOptionsOf,
  tableCommand,
  type ServiceFlags,
  type Wording,
} from '../table/run-service.ts';
import { counted, describeTotals } from '../table/words.ts';

interface ExpireFlags extends ServiceFlags {
  olderThanDays: number;
  by?: 'last-write' | 'partition-date';
  partition?: string[];
  force?: boolean;
}

export function registerExpire(program: Command): void {
  tableCommand(program, 'expire', 'drop the partitions that nothing has written to for so long')
    .requiredOption('--older-than-days <days>', 'the age at which a partition is dropped', parseDays)
    .addOption(
      new Option(
        '--by <age>',
        "the age of a partition's last write (the default), or of the date in its path",
      ).choices(['last-write', 'partition-date']),
    )
    .option('--partition <path>', 'only this partition; can be repeated', repeated)
    .option('--force', 'drop partitions of a table that Flink writes')
    .action(async (path: string, flags: ExpireFlags, command: Command) => {
      const { olderThanDays, by, partition: partitions, force } = flags;
      const options = { ...runOptionsOf(flags, command), olderThanDays, by, partitions, force };
      const { expirePartitions } = await import('@laketender/services/expiry/expire-partitions');
      await printOutcome(await expirePartitions(path, options), flags, WORDING);
    });
}

function parseDays(text: string): number {
  if (/^\d+(\.\d+)?$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('Give a number of days above zero, such as 90.');
}

const WORDING: Wording<ExpirySummary, ExpiryReceipt> = {
  nothing: 'No partition has expired.',
  plan: ({ partitions }) => [
    `Would drop ${counted(partitions.length, 'partition')}`,
    ...partitions.map(describePartition),
  ],
  receipt: ({ instant, partitions }) => [
    `Committed ${instant}: dropped ${counted(partitions.length, 'partition')}, whose files stay until they are cleaned`,
    ...partitions.map(describePartition),
  ],
};

function describePartition(old: ExpiredPartition): string {
  return `  ${old.partition}  last written ${old.lastWrite}, ${describeTotals(old)}`;
}
