import type { Partition } from '@laketender/contracts/table-contents';
import type { Table } from '@laketender/contracts/tables';
import type { CSSProperties, ReactNode } from 'react';
import { usePartitions } from '../api/table-contents.ts';
import { useAddress } from '../components/address.ts';
import { Empty, Loaded } from '../components/feedback.tsx';
import { Partition as PartitionName } from '../components/figures.tsx';
import { SearchBox } from '../components/search-box.tsx';
import { Section } from '../components/section.tsx';
import { formatBytes, formatCount, formatTime } from '../format.ts';

const MAX_LABELLED_CELLS = 48;

const MEASURES = [
  { sort: 'backlog', label: 'Log backlog', format: formatBytes, valueOf: (each: Partition) => each.logBytes },
  {
    sort: 'smallFiles',
    label: 'Small files',
    format: formatCount,
    valueOf: (each: Partition) => each.smallFiles,
  },
  {
    sort: 'size',
    label: 'Size',
    format: formatBytes,
    valueOf: (each: Partition) => each.baseBytes + each.logBytes,
  },
] as const;

interface HeatMapProps {
  table: Table;
  chosen: string;
  onChoose: (partition: string) => void;
}

/**
 * A heat map of a table's partitions. The highest values come first, so that the first page of a large table
 * shows the partitions that matter.
 */
export function PartitionHeatMap({ table, chosen, onChoose }: HeatMapProps): ReactNode {
  const [params, change] = useAddress();
  const measure =
    MEASURES.find(({ sort }) => sort === params.get('heat')) ??
    MEASURES[table.observation.logBytes > 0 ? 0 : 2];
  const listing = usePartitions(table, { sort: measure.sort, search: params.get('path')?.trim() ?? '' });
  const hottest = (listing.data ?? []).reduce((most, each) => Math.max(most, measure.valueOf(each)), 0);
  const controls = (
    <>
      <SearchBox name="path" label="Search partitions" />
      <select
        aria-label="Colour by"
        value={measure.sort}
        onChange={({ target }) => change({ heat: target.value })}
      >
        {MEASURES.map(({ sort, label }) => (
          <option key={sort} value={sort}>
            {label}
          </option>
        ))}
      </select>
    </>
  );
  return (
    <Section title="Partitions" aside={controls}>
      <Loaded query={listing}>
        {(partitions) =>
          partitions.length === 0 ? (
            <Empty title="No partition to show" />
          ) : (
            <div className="card">
              <div className={partitions.length > MAX_LABELLED_CELLS ? 'heat-map dense' : 'heat-map'}>
                {partitions.map((each) => (
                  <button
                    key={each.partition}
                    style={{ '--heat': measure.valueOf(each) / Math.max(hottest, 1) } as CSSProperties}
                    title={describe(each)}
                    aria-pressed={chosen !== '' && chosen === each.partition}
                    onClick={() => onChoose(chosen === each.partition ? '' : each.partition)}
                  >
                    <PartitionName path={each.partition} />
                    <strong>{measure.format(measure.valueOf(each))}</strong>
                  </button>
                ))}
              </div>
              <small className="row spread muted heat-key">
                <span>
                  {formatCount(partitions.length)} of {formatCount(table.observation.partitions, 'partition')}
                  . Choose one to see its files.
                </span>
                <span className="row">
                  0 <span className="ramp" /> {measure.format(hottest)}
                </span>
              </small>
              {listing.hasNextPage && (
                <button
                  className="show-more"
                  disabled={listing.isFetchingNextPage}
                  onClick={() => listing.fetchNextPage()}
                >
                  Show more
                </button>
              )}
            </div>
          )
        }
      </Loaded>
    </Section>
  );
}

function describe({
  partition,
  fileGroups,
  baseBytes,
  logBytes,
  smallFiles,
  lastWriteAt,
}: Partition): string {
  return [
    partition || 'unpartitioned',
    `${formatCount(fileGroups, 'file group')}, ${formatCount(smallFiles)} small`,
    `${formatBytes(baseBytes)} in base files, ${formatBytes(logBytes)} in logs`,
    ...(lastWriteAt ? [`Last written ${formatTime(lastWriteAt)}`] : []),
  ].join('\n');
}
