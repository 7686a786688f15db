import type { DeadLetter, Ingestion } from '@laketender/contracts/ingestions';
import { useState, type ReactNode } from 'react';
import { useChange } from '../api/change.ts';
import { discardDeadLetters, replayDeadLetters, useDeadLetters } from '../api/ingestions.ts';
import { Confirm } from '../components/dialog.tsx';
import { Badge, Failure } from '../components/feedback.tsx';
import { Field } from '../components/field.tsx';
import { FormDialog } from '../components/form-dialog.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { Section } from '../components/section.tsx';

const SHOWN_CHARACTERS = 120;

export function DeadLetters({ ingestion }: { ingestion: Ingestion }): ReactNode {
  const listing = useDeadLetters(ingestion);
  const [edited, setEdited] = useState<DeadLetter>();
  const replayAll = useChange(() => replayDeadLetters(ingestion, {}));
  const discard = useChange((ids: string[] | undefined) => discardDeadLetters(ingestion, ids));
  const discarding = (label: string, className: string, ids?: string[]) => (
    <Confirm
      label={label}
      className={className}
      title={ids ? 'Discard this record?' : 'Discard every dead letter?'}
      action="Discard"
      onConfirm={() => discard.mutateAsync(ids)}
    >
      What is discarded never reaches the table.
    </Confirm>
  );
  const columns: Column<DeadLetter>[] = [
    { title: 'Source position', cell: ({ place }) => <bdi>{place}</bdi> },
    {
      title: 'Reason',
      cell: ({ reason, payload }) => (
        <span className="prose">
          <bdi>{reason}</bdi>
          <small className="mono">
            <bdi>
              {payload.length > SHOWN_CHARACTERS ? `${payload.slice(0, SHOWN_CHARACTERS)}…` : payload}
            </bdi>
          </small>
        </span>
      ),
    },
    {
      title: 'Actions',
      numeric: true,
      cell: (letter) =>
        letter.isReplaying ? (
          <Badge tone="info">replaying</Badge>
        ) : (
          <span className="actions">
            <button className="link" onClick={() => setEdited(letter)}>
              Replay…
            </button>
            {discarding('Discard…', 'link', [letter.id])}
          </span>
        ),
    },
  ];
  return (
    <Section
      title="Dead letters"
      aside={
        Boolean(listing.data?.length) && (
          <>
            <button className="button" onClick={() => replayAll.mutate()}>
              Replay all
            </button>
            {discarding('Discard all…', 'button danger')}
          </>
        )
      }
    >
      <Failure error={replayAll.error} />
      <PagedGrid
        label="Dead letters"
        listing={listing}
        columns={columns}
        keyOf={({ id }) => id}
        empty={<p className="muted">No record has been rejected.</p>}
      />
      {edited && <ReplayForm ingestion={ingestion} letter={edited} onClose={() => setEdited(undefined)} />}
    </Section>
  );
}

interface ReplayFormProps {
  ingestion: Ingestion;
  letter: DeadLetter;
  onClose: () => void;
}

function ReplayForm({ ingestion, letter, onClose }: ReplayFormProps) {
  const { id, encoding, bytes } = letter;
  const [payload, setPayload] = useState<string>();
  const isWhole =
    (encoding === 'utf8' ? new Blob([letter.payload]).size : atob(letter.payload).length) === bytes;
  const save = () => replayDeadLetters(ingestion, { ids: [id], payload, encoding });
  return (
    <FormDialog title={`Replay ${letter.place}`} verb="Replay" save={save} onClose={onClose}>
      <p>{letter.reason}</p>
      <Field
        label={`${isWhole ? 'Record' : 'Start of the record'}${encoding === 'base64' ? ', in base64' : ''}`}
        hint="It counts as new: without an ordering field, it replaces a later version of its row."
      >
        <textarea
          className="mono"
          rows={8}
          readOnly={!isWhole}
          defaultValue={letter.payload}
          onChange={({ target }) => setPayload(target.value)}
        />
      </Field>
    </FormDialog>
  );
}
