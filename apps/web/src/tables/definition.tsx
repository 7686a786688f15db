import type { Columns, Index, Property } from '@laketender/contracts/table-contents';
import type { Table } from '@laketender/contracts/tables';
import type { ReactNode } from 'react';
import { useColumns, useIndexes, useProperties } from '../api/table-contents.ts';
import { Badge, Empty, Loaded } from '../components/feedback.tsx';
import { LongGrid, PagedGrid, type Column } from '../components/grid.tsx';
import { Section } from '../components/section.tsx';
import { formatBytes, formatCount } from '../format.ts';

const INDEX_COLUMNS: Column<Index>[] = [
  { title: 'Index', cell: ({ name }) => <bdi className="mono">{name}</bdi> },
  { title: 'State', cell: ({ state }) => <Badge tone={state === 'ready' ? 'good' : 'warn'}>{state}</Badge> },
  { title: 'Columns', cell: ({ columns }) => <bdi className="prose">{columns.join(', ') || '–'}</bdi> },
  { title: 'Files', numeric: true, cell: ({ files }) => formatCount(files) },
  { title: 'Size', numeric: true, cell: ({ bytes }) => formatBytes(bytes) },
];

const PROPERTY_COLUMNS: Column<Property>[] = [
  { title: 'Property', cell: ({ name }) => <bdi className="mono">{name}</bdi> },
  { title: 'Value', cell: ({ value }) => <bdi className="mono prose">{value}</bdi> },
];

export function Definition({ table }: { table: Table }): ReactNode {
  return (
    <>
      <Section title="Columns">
        <Loaded query={useColumns(table)}>{(schema) => <ColumnGrid {...schema} />}</Loaded>
      </Section>
      <Section title="Indexes">
        <PagedGrid
          label="Indexes"
          listing={useIndexes(table)}
          columns={INDEX_COLUMNS}
          keyOf={({ name }) => name}
          empty={<Empty title="This table has no metadata table" />}
        />
      </Section>
      <Section title="Properties">
        <PagedGrid
          label="Properties"
          listing={useProperties(table)}
          columns={PROPERTY_COLUMNS}
          keyOf={({ name }) => name}
          empty={<Empty title="This table has no properties" />}
        />
      </Section>
    </>
  );
}

function ColumnGrid({ columns, recordKey, partitionBy, orderBy }: Columns) {
  if (columns.length === 0) return <Empty title="No commit has recorded a schema yet" />;
  const roles = Object.entries({ 'record key': recordKey, partition: partitionBy, ordering: orderBy });
  return (
    <LongGrid
      label="Columns"
      items={columns}
      keyOf={({ name }) => name}
      columns={[
        {
          title: 'Column',
          cell: ({ name, depth }) => (
            <bdi className="mono" style={{ marginLeft: depth * 18 }}>
              {name}
            </bdi>
          ),
        },
        { title: 'Type', cell: ({ type }) => <span className="mono">{type}</span> },
        { title: 'Nullable', cell: ({ nullable }) => (nullable ? 'yes' : 'no') },
        {
          title: 'Role',
          cell: ({ name }) =>
            roles
              .filter(([, names]) => names.includes(name))
              .map(([role]) => (
                <Badge key={role} tone="info">
                  {role}
                </Badge>
              )),
        },
      ]}
    />
  );
}
