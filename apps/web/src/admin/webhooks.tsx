import type { Delivery, Webhook } from '@laketender/contracts/events';
import { Plus } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { useChange } from '../api/change.ts';
import { deleteWebhook, sendTestEvent, useDeliveries, useWebhooks } from '../api/webhooks.ts';
import { Confirm, Dialog } from '../components/dialog.tsx';
import { Badge, Empty, Failure } from '../components/feedback.tsx';
import { Time } from '../components/figures.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { useUrlFilters } from '../components/url-filters.ts';
import { formatCount } from '../format.ts';
import { Teams } from './teams.tsx';
import { WebhookForm } from './webhook-form.tsx';

export function Webhooks(): ReactNode {
  const webhooks = useWebhooks();
  const [{ webhook: shown }, setFilter] = useUrlFilters(['webhook']);
  const [editing, setEditing] = useState<{ webhook?: Webhook }>();
  const remove = useChange(deleteWebhook);
  const columns: Column<Webhook>[] = [
    {
      title: 'Webhook',
      cell: ({ name, host }) => (
        <>
          <span className="name">{name}</span>
          <small>{host}</small>
        </>
      ),
    },
    { title: 'Format', cell: ({ format }) => (format === 'slack' ? 'Slack' : 'JSON') },
    { title: 'Events', cell: ({ events }) => <span className="prose">{events.join(', ')}</span> },
    { title: 'Teams', cell: ({ teams }) => <Teams teams={teams} /> },
    {
      title: 'Actions',
      cell: (webhook) => (
        <span className="actions">
          <button className="link" onClick={() => setFilter('webhook', webhook.name)}>
            Deliveries
          </button>
          <button className="link" onClick={() => setEditing({ webhook })}>
            Edit
          </button>
          <Confirm
            label="Delete…"
            className="link danger"
            title={`Delete the webhook ${webhook.name}?`}
            action="Delete the webhook"
            onConfirm={() => remove.mutateAsync(webhook.name)}
          >
            Its URL, its secret and all its deliveries are deleted, even those that have not been sent yet.
          </Confirm>
        </span>
      ),
    },
  ];
  return (
    <>
      <div className="row spread">
        <p className="muted">A webhook sends alerts and other events to Slack, or as signed JSON.</p>
        <button className="button primary" onClick={() => setEditing({})}>
          <Plus size={16} /> Add a webhook
        </button>
      </div>
      <PagedGrid
        label="Webhooks"
        listing={webhooks}
        columns={columns}
        keyOf={({ name }) => name}
        empty={
          <Empty title="No webhooks yet">
            <p>Add one to hear of an alert without watching this page.</p>
          </Empty>
        }
      />
      {editing && (
        <WebhookForm
          existing={editing.webhook}
          others={webhooks.data ?? []}
          onClose={() => setEditing(undefined)}
        />
      )}
      {shown && <Deliveries name={shown} onClose={() => setFilter('webhook', '')} />}
    </>
  );
}

const TONES = { pending: 'info', delivered: 'good', failed: 'bad' } as const;

const DELIVERY_COLUMNS: Column<Delivery>[] = [
  {
    title: 'Event',
    cell: ({ summary, createdAt }) => (
      <span className="prose">
        <bdi>{summary}</bdi>
        <small>
          <Time iso={createdAt} />
        </small>
      </span>
    ),
  },
  {
    title: 'State',
    cell: ({ state, attempts, error, nextAttemptAt }) => (
      <span className="prose">
        <Badge tone={TONES[state]}>{state}</Badge> {formatCount(attempts, 'attempt')}
        <small>{error}</small>
        {state === 'pending' && nextAttemptAt && (
          <small>
            Next: <Time iso={nextAttemptAt} />
          </small>
        )}
      </span>
    ),
  },
];

function Deliveries({ name, onClose }: { name: string; onClose: () => void }) {
  const test = useChange(() => sendTestEvent(name));
  return (
    <Dialog title={`Deliveries of ${name}`} shape="drawer" onClose={onClose}>
      <div className="row">
        <button className="button" disabled={test.isPending} onClick={() => test.mutate()}>
          Send a test
        </button>
      </div>
      <Failure error={test.error} />
      <PagedGrid
        label="Deliveries"
        listing={useDeliveries(name)}
        columns={DELIVERY_COLUMNS}
        keyOf={({ id }) => id}
        empty={<Empty title="Nothing has been sent yet" />}
      />
    </Dialog>
  );
}
