import type { Consumer } from '@laketender/contracts/consumers';
import type { Table } from '@laketender/contracts/tables';
import type { ReactNode, SubmitEvent } from 'react';
import { Link } from 'react-router';
import { useCanOperate } from '../api/caller.ts';
import { useChangeConsumer, useConsumers } from '../api/consumers.ts';
import { Confirm } from '../components/dialog.tsx';
import { Badge, Empty, Failure } from '../components/feedback.tsx';
import { Field, requiredTextOf, textOf } from '../components/field.tsx';
import { RelativeTime, Time } from '../components/figures.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';

const COLUMNS: Column<Consumer>[] = [
  {
    title: 'Consumer',
    cell: ({ name, derived }) =>
      derived ? (
        <>
          <Link to={`/${derived.kind}s/${derived.id}`} className="name">
            <bdi>{derived.name}</bdi>
          </Link>
          <small>{derived.kind === 'pipeline' ? 'A step' : 'A projection'}</small>
        </>
      ) : (
        <bdi className="name">{name}</bdi>
      ),
  },
  { title: 'Has read up to', cell: ({ instant }) => <span className="mono">{instant}</span> },
  {
    title: 'State',
    cell: ({ expired, problem }) =>
      problem === null ? (
        <Badge tone={expired ? 'warn' : 'good'}>{expired ? 'Expired' : 'Protected'}</Badge>
      ) : (
        <>
          <Badge tone="bad">Cannot continue</Badge>
          <small className="prose">{problem}</small>
        </>
      ),
  },
  { title: 'Reported', cell: ({ updatedAt }) => <RelativeTime iso={updatedAt} /> },
  { title: 'Expires', cell: ({ expiresAt, derived }) => (derived ? 'Never' : <Time iso={expiresAt} />) },
];

export function Consumers({ table }: { table: Table }): ReactNode {
  const canOperate = useCanOperate();
  const change = useChangeConsumer(table);
  const actions: Column<Consumer> = {
    title: 'Actions',
    numeric: true,
    cell: ({ name, derived }) => (
      <Confirm
        label="Delete…"
        className="link"
        title="Delete this consumer?"
        action="Delete the consumer"
        onConfirm={() => change.mutateAsync({ name })}
      >
        The checkpoint of <bdi>{derived?.name ?? name}</bdi> is deleted. Cleaning and archival may then remove
        what it has not read yet.
      </Confirm>
    ),
  };
  return (
    <>
      <PagedGrid
        label="Consumers"
        listing={useConsumers(table)}
        columns={canOperate ? [...COLUMNS, actions] : COLUMNS}
        keyOf={({ name }) => name}
        empty={
          <Empty title="No consumer has a checkpoint">
            <p>
              A job that reads this table incrementally can say how far it has read. Cleaning and archival
              then keep what it still needs.
            </p>
          </Empty>
        }
      />
      {canOperate && <CheckpointForm table={table} />}
    </>
  );
}

function CheckpointForm({ table }: { table: Table }) {
  const change = useChangeConsumer(table);
  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const element = event.currentTarget;
    const form = new FormData(element);
    const checkpoint = {
      instant: textOf(form, 'instant') ?? '',
      expiresInHours: Number(textOf(form, 'hours')),
    };
    change.mutate({ name: requiredTextOf(form, 'name'), checkpoint }, { onSuccess: () => element.reset() });
  };
  return (
    <form className="card form wide" onSubmit={submit}>
      <div className="field-pair">
        <Field label="Consumer">
          <input name="name" required pattern=".*\S.*" maxLength={200} />
        </Field>
        <Field label="Last instant that it has read">
          <input
            name="instant"
            className="mono"
            required
            placeholder={table.observation.lastInstant ?? undefined}
          />
        </Field>
        <Field label="Expires in (hours)">
          <input name="hours" type="number" required min={1} max={8784} defaultValue={168} />
        </Field>
      </div>
      <Failure error={change.error} />
      <div className="row">
        <button className="button" disabled={change.isPending}>
          Set the checkpoint
        </button>
      </div>
    </form>
  );
}
