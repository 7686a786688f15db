import type { ExpiredPartition, ExpiryReceipt, ExpirySummary } from '@laketender/services/expiry/run-expiry';
import type { Command } from 'commander';
import type { Wording } from '../table/print-outcome.ts';
import { addServiceCommand } from '../table/service-command.ts';
import { counted, describeTotals } from '../table/words.ts';

export function registerExpire(program: Command): void {
  addServiceCommand(program, 'expiry', {
    name: 'expire',
    description: 'drop the partitions that nothing has written to for so long',
    wording: WORDING,
  });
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
