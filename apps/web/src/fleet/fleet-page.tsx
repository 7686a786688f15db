import './fleet.css';
import type { Overview } from '@laketender/contracts/overview';
import { Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useCaller, useCanOperate } from '../api/caller.ts';
import { useFinestPointsOfFleet, useOverview } from '../api/history.ts';
import { Empty, Loaded } from '../components/feedback.tsx';
import { PeriodPicker, usePeriod } from '../components/period.tsx';
import { PageHeading } from '../components/shell.tsx';
import { Trend } from '../components/trend.tsx';
import { formatBytes, formatCount, ZONE } from '../format.ts';
import { Attention } from './attention.tsx';
import { Summary } from './summary.tsx';
import { TableList } from './table-list.tsx';

export function FleetPage(): ReactNode {
  const overview = useOverview(usePeriod().hours);
  const tables = overview.data?.tables;
  const teams = useCaller().data?.teams;
  return (
    <>
      <PageHeading
        title="Fleet"
        subtitle={
          tables &&
          `${formatCount(tables.total, 'table')}${teams ? ` of ${teams.join(', ')}` : ''} · ${formatBytes(tables.bytes)} · times in ${ZONE}`
        }
        actions={
          <>
            <PeriodPicker />
            {useCanOperate() && (
              <Link to="/add" className="button primary">
                <Plus size={16} /> Add a table
              </Link>
            )}
          </>
        }
      />
      <Loaded query={overview}>
        {(data) => (data.tables.total === 0 ? <NoTablesYet /> : <Fleet overview={data} />)}
      </Loaded>
    </>
  );
}

function Fleet({ overview }: { overview: Overview }) {
  const { tables, trend } = overview;
  const points = useFinestPointsOfFleet(trend);
  return (
    <>
      <Summary overview={overview} />
      <Attention overview={overview} />
      <div className="trends">
        <Trend
          title="Log backlog"
          points={points}
          valueOf={(point) => point.logBytes}
          current={tables.logBytes}
          format={formatBytes}
          color="var(--log)"
        />
        <Trend
          title="Small files"
          points={points}
          valueOf={(point) => point.smallFiles}
          current={tables.smallFiles}
          format={formatCount}
        />
        <Trend
          title="Waiting to be cleaned"
          points={points}
          valueOf={(point) => point.supersededBytes}
          format={formatBytes}
          color="var(--writer)"
        />
      </div>
      <TableList />
    </>
  );
}

function NoTablesYet() {
  return (
    <Empty title="No tables yet">
      <p>
        Add the folder of a Hudi table to see its timeline and its backlog. Nothing is written until its lock
        is declared. To try Laketender on sample tables, run <code>laketender up --demo</code>.
      </p>
    </Empty>
  );
}
