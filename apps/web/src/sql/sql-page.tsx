import type { Answer, PastQuery } from '@laketender/contracts/queries';
import { sqlName } from '@laketender/contracts/sql';
import { useMutation } from '@tanstack/react-query';
import { Download, Play } from 'lucide-react';
import { lazy, Suspense, useRef, useState, type ReactNode } from 'react';
import { useSearchParams } from 'react-router';
import { runQuery, useCatalog, usePastQueries } from '../api/sql.ts';
import { Choice } from '../components/choice.tsx';
import { Badge, Failure, Loaded, Notice, Spinner } from '../components/feedback.tsx';
import { RelativeTime } from '../components/figures.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { saveFile } from '../components/save-file.ts';
import { Section } from '../components/section.tsx';
import { PageHeading } from '../components/shell.tsx';
import { formatCount, formatDuration } from '../format.ts';
import { TONES } from '../jobs/labels.tsx';
import { csvOf } from './cells.ts';
import { Chart } from './chart.tsx';
import { describeFiles, Rows } from './rows.tsx';

const Editor = lazy(() => import('./editor.tsx'));

export function SqlPage(): ReactNode {
  // The URL's `sql` parameter only fills the editor, so following a link never runs a query.
  const [sql, setSql] = useState(useSearchParams()[0].get('sql') ?? '');
  const running = useRef<AbortController>(null);
  const query = useMutation({
    mutationFn: () => {
      running.current = new AbortController();
      return runQuery(sql, running.current.signal);
    },
  });
  const run = () => !query.isPending && sql.trim() && query.mutate();
  return (
    <>
      <PageHeading
        title="SQL"
        subtitle="One SELECT in DuckDB's dialect, over the tables, snapshots and views that you may read."
      />
      <div className="console">
        <div className="section">
          <Suspense fallback={<div className="card sql-editor" />}>
            <Editor value={sql} onChange={setSql} onRun={run} />
          </Suspense>
          <div className="row">
            <button className="button primary" disabled={query.isPending || !sql.trim()} onClick={run}>
              {query.isPending ? <Spinner /> : <Play size={16} />} Run
            </button>
            {query.isPending && (
              <button className="button" onClick={() => running.current?.abort()}>
                Stop
              </button>
            )}
            <span className="muted">Ctrl+Enter runs it, and Ctrl+Space completes a name.</span>
          </div>
        </div>
        <Names onChoose={(name) => setSql(`SELECT * FROM ${sqlName(name)} LIMIT 100`)} />
      </div>
      <div className="sql-failure">
        <Failure error={query.error} />
      </div>
      {query.data && <Result answer={query.data} />}
      <History onChoose={setSql} />
    </>
  );
}

function Names({ onChoose }: { onChoose: (name: string) => void }) {
  const [search, setSearch] = useState('');
  const names = useCatalog(search.trim());
  return (
    <aside className="card names" aria-label="What you may read">
      <input
        type="search"
        aria-label="Search the names"
        placeholder="Search"
        maxLength={200}
        value={search}
        onChange={({ target }) => setSearch(target.value)}
      />
      <div>
        <Loaded query={names}>
          {({ items }) =>
            items.length === 0 ? (
              <p className="muted">There is nothing here that you may read.</p>
            ) : (
              items.map(({ name, kind }) => (
                <button key={kind + name} title={name} onClick={() => onChoose(name)}>
                  <bdi>{name}</bdi> <small className="muted">{kind}</small>
                </button>
              ))
            )
          }
        </Loaded>
      </div>
    </aside>
  );
}

function Result({ answer }: { answer: Answer }) {
  const [shown, setShown] = useState('rows');
  const facts = [
    formatCount(answer.rows.length, 'row'),
    formatDuration(answer.ms),
    answer.answeredFrom === 'source' && describeFiles(answer.files),
  ];
  const aside = (
    <>
      <span className="muted" role="status">
        {facts.filter(Boolean).join(' · ')}
      </span>
      <Choice
        label="Show the result as"
        value={shown}
        options={{ rows: 'Rows', chart: 'Chart' }}
        onChange={setShown}
      />
      <button className="button" onClick={() => saveFile('result.csv', 'text/csv', `\uFEFF${csvOf(answer)}`)}>
        <Download size={16} /> CSV
      </button>
    </>
  );
  return (
    <Section title="Result" aside={aside}>
      {answer.projections.length > 0 && (
        <Notice tone={answer.answeredFrom === 'source' ? 'neutral' : 'good'}>
          Answered from{' '}
          {answer.answeredFrom === 'source' ? (
            'the source'
          ) : (
            <>
              the projection <bdi>{answer.answeredFrom}</bdi>
            </>
          )}
          . {answer.reason}
        </Notice>
      )}
      {answer.truncated && (
        <Notice tone="warn">The result has more rows than these, which are all that the CSV has too.</Notice>
      )}
      {shown === 'rows' ? <Rows label="Result" {...answer} /> : <Chart answer={answer} />}
    </Section>
  );
}

function History({ onChoose }: { onChoose: (sql: string) => void }) {
  const columns: Column<PastQuery>[] = [
    {
      title: 'Query',
      cell: ({ sql }) => (
        <button className="link mono" title={sql} onClick={() => (onChoose(sql), scrollTo(0, 0))}>
          <bdi className="cell long">{sql}</bdi>
        </button>
      ),
    },
    {
      title: 'State',
      cell: ({ state, error }) => (
        <Badge tone={TONES[state]} title={error ?? undefined}>
          {state}
        </Badge>
      ),
    },
    { title: 'Rows', numeric: true, cell: ({ rows }) => rows !== null && formatCount(rows) },
    { title: 'Took', numeric: true, cell: ({ ms }) => ms !== null && formatDuration(ms) },
    { title: 'When', cell: ({ createdAt }) => <RelativeTime iso={createdAt} /> },
  ];
  return (
    <Section title="Your queries">
      <PagedGrid
        label="Your queries"
        listing={usePastQueries()}
        columns={columns}
        keyOf={({ id }) => id}
        empty={<p className="muted">You have run none yet.</p>}
      />
    </Section>
  );
}
