import type { Table } from '@laketender/contracts/tables';
import type { ReactNode } from 'react';
import { useAddress } from '../components/address.ts';
import { Notice } from '../components/feedback.tsx';
import { FileGroups } from './file-groups.tsx';
import { FileSizeHistogram } from './file-sizes.tsx';
import { PartitionHeatMap } from './heat-map.tsx';

export function Files({ table }: { table: Table }): ReactNode {
  const [params, change] = useAddress();
  const partition = params.get('partition') ?? '';
  return (
    <>
      <PartitionHeatMap table={table} chosen={partition} onChoose={(path) => change({ partition: path })} />
      {partition && (
        <Notice tone="info">
          Only <bdi className="mono">{partition}</bdi> is shown below.{' '}
          <button className="link" onClick={() => change({ partition: '' })}>
            Show all partitions
          </button>
        </Notice>
      )}
      <FileSizeHistogram table={table} partition={partition} />
      <FileGroups table={table} partition={partition} />
    </>
  );
}
