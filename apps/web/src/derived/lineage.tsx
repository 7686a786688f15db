import './derived.css';
import type { Health } from '@laketender/contracts/decisions';
import { ArrowDownToLine, Database, Workflow, Zap } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useLineage } from '../api/derived.ts';
import { Badge, Loaded, type Tone } from '../components/feedback.tsx';
import { Section } from '../components/section.tsx';
import { formatSpan } from '../format.ts';
import { BOX, layOut, relativesOf, type Placed } from './lineage-layout.ts';

const KINDS = {
  ingestion: { Icon: ArrowDownToLine, noun: 'Ingestion' },
  table: { Icon: Database, noun: 'Table' },
  pipeline: { Icon: Workflow, noun: 'Step' },
  projection: { Icon: Zap, noun: 'Projection' },
};
const TONES: Record<Health, Tone> = {
  healthy: 'good',
  observed: 'neutral',
  warning: 'warn',
  critical: 'bad',
};
const NORMAL_STATES = ['current', 'running', 'behind', 'backfilling', 'copying'];

/** Draws the whole lineage graph or, with `around`, only what is upstream and downstream of that node. */
export function Lineage({ around }: { around?: string }): ReactNode {
  return (
    <Loaded query={useLineage()}>
      {({ items }) => {
        const { nodes, edges, width, height } = layOut(around ? relativesOf(items, around) : items);
        return (
          nodes.length > 0 && (
            <Section
              title="Lineage"
              aside={<span className="muted">Each lag includes the lag upstream.</span>}
            >
              <div className="card lineage" tabIndex={0} role="group" aria-label="Lineage">
                <div style={{ width, height }}>
                  <svg width={width} height={height} aria-hidden>
                    <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6">
                      <path d="M0,0 L8,4 L0,8 z" />
                    </marker>
                    {edges.map((edge, i) => (
                      <path key={i} className="edge" d={edge} markerEnd="url(#arrow)" />
                    ))}
                  </svg>
                  {nodes.map((node) => (
                    <Node key={node.id} node={node} isCurrent={node.id === around} />
                  ))}
                </div>
              </div>
            </Section>
          )
        );
      }}
    </Loaded>
  );
}

function Node({ node, isCurrent }: { node: Placed; isCurrent: boolean }) {
  const { id, kind, name, state, health, lagSeconds, x, y } = node;
  const { Icon, noun } = KINDS[kind];
  const isTableUnhealthy = NORMAL_STATES.includes(state) && (health === 'warning' || health === 'critical');
  const lag =
    lagSeconds === null
      ? 'lag unknown'
      : lagSeconds > 0
        ? `lag ${formatSpan(lagSeconds * 1000).replace(/ (s|min|h)[a-z]*/, ' $1')}`
        : 'no lag';
  return (
    <Link
      to={`/${kind}s/${id}`}
      title={name}
      aria-current={isCurrent && 'page'}
      style={{ ...BOX, left: x, top: y }}
    >
      <small>
        <Icon size={13} /> {noun} <span>{lag}</span>
      </small>
      <bdi>{name}</bdi>
      <span>
        <Badge tone={isTableUnhealthy ? 'good' : TONES[health]}>{state}</Badge>{' '}
        {isTableUnhealthy && <Badge tone={TONES[health]}>table: {health}</Badge>}
      </span>
    </Link>
  );
}
