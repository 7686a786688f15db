import type { Comparison, Ingestion } from '@laketender/contracts/ingestions';
import { useState, type ReactNode } from 'react';
import { useCaller, useCanOperate } from '../api/caller.ts';
import { useChange } from '../api/change.ts';
import { requestCopy, requestReconciliation } from '../api/ingestions.ts';
import { Failure, Notice } from '../components/feedback.tsx';
import { RelativeTime } from '../components/figures.tsx';
import { FormDialog } from '../components/form-dialog.tsx';
import { Section } from '../components/section.tsx';
import { formatCount } from '../format.ts';

/** Shows the last comparison of a database table with its Hudi copy, and buttons that start another. */
export function Comparisons({ ingestion }: { ingestion: Ingestion }): ReactNode {
  const { comparison, lastComparison, requested, paused } = ingestion;
  const [isAsking, setAsking] = useState(false);
  const reconcile = useChange(() => requestReconciliation(ingestion));
  const canOperate = useCanOperate();
  const actions = (
    <>
      <button
        className="button"
        disabled={reconcile.isPending || requested !== null}
        onClick={() => reconcile.mutate()}
      >
        Reconcile now
      </button>
      <button className="button" onClick={() => setAsking(true)}>
        Copy again…
      </button>
    </>
  );
  return (
    <Section title="Comparison with the source" aside={canOperate && actions}>
      <Failure error={reconcile.error} />
      {comparison && (
        <Notice tone="info">
          A {comparison.kind} began <RelativeTime iso={comparison.startedAt} />. {comparison.reason} So far:{' '}
          {describeCounts(comparison)}
        </Notice>
      )}
      {requested && !comparison && (
        <Notice tone="info">
          A {requested} is requested{paused && ', and begins when the ingestion is resumed'}.
        </Notice>
      )}
      {lastComparison?.finishedAt ? (
        <p>
          The last {lastComparison.kind} ended <RelativeTime iso={lastComparison.finishedAt} />.{' '}
          {lastComparison.reason} {describeCounts(lastComparison)}
        </p>
      ) : (
        <p>The table has not been compared with its source yet.</p>
      )}
      {isAsking && <CopyDialog ingestion={ingestion} onClose={() => setAsking(false)} />}
    </Section>
  );
}

function CopyDialog({ ingestion, onClose }: { ingestion: Ingestion; onClose: () => void }) {
  const isAdmin = useCaller().data?.role === 'admin';
  const save = (form: FormData) => requestCopy(ingestion, { removeOtherRows: form.has('removeOtherRows') });
  return (
    <FormDialog title="Copy the table again?" verb="Copy again" save={save} onClose={onClose}>
      <p>
        The whole source table is read at full speed. Rows that differ are written, and rows that the source
        no longer has are deleted. The table stays readable.
      </p>
      {isAdmin && (
        <label className="switch">
          <input name="removeOtherRows" type="checkbox" /> Also delete other writers&apos; rows that the
          source lacks
        </label>
      )}
    </FormDialog>
  );
}

function describeCounts({ rows, written, removed, otherRows }: Comparison): string {
  const kept =
    otherRows > 0 ? ` Kept ${formatCount(otherRows, 'row')} of other writers that the source lacks.` : '';
  return `${formatCount(rows, 'row')} compared, ${formatCount(written)} written, ${formatCount(removed)} deleted.${kept}`;
}
