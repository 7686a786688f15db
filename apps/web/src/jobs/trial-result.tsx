import type { Trial } from '@laketender/contracts/receipts';
import type { ReactNode } from 'react';
import { Figure, Partition } from '../components/figures.tsx';
import { Grid } from '../components/grid.tsx';
import { formatCount, formatDuration, formatTotals } from '../format.ts';

const DIFFERENCES = {
  'only-native': 'Only native has it',
  'only-spark': 'Only Spark has it',
  values: 'Its values differ',
};

export function TrialResult({
  trial: { service, inputs, native, spark, differingKeys, examples },
}: {
  trial: Trial;
}): ReactNode {
  return (
    <section className="stack" aria-label="Trial">
      <h2>Trial of {service}</h2>
      <dl className="card figures">
        <Figure label="Keys that differ" value={formatCount(differingKeys)} />
        <Figure
          label="Copied"
          value={formatCount(inputs.fileGroups, 'file group')}
          note={formatTotals(inputs)}
        />
        <Figure label="Spark" value={spark.version} note={spark.bundle} />
      </dl>
      <Grid
        label="Engines"
        items={[
          { name: 'native', ...native },
          { name: 'Spark', ...spark },
        ]}
        keyOf={({ name }) => name}
        columns={[
          { title: 'Engine', cell: ({ name }) => name },
          { title: 'Checksum', cell: ({ checksum }) => <span className="mono">{checksum}</span> },
          { title: 'Rows', numeric: true, cell: ({ rows }) => formatCount(rows) },
          { title: 'Wrote', numeric: true, cell: formatTotals },
          { title: 'Time', numeric: true, cell: ({ wallMs }) => formatDuration(wallMs) },
        ]}
      />
      {examples.length > 0 && (
        <Grid
          label="Differences"
          items={examples}
          keyOf={(example) => String(examples.indexOf(example))}
          columns={[
            { title: 'Partition', cell: ({ partition }) => <Partition path={partition} /> },
            { title: 'Key', cell: ({ key }) => <bdi className="mono">{key ?? '–'}</bdi> },
            { title: 'Difference', cell: ({ kind }) => DIFFERENCES[kind] },
          ]}
        />
      )}
    </section>
  );
}
