import type { ReactNode } from 'react';
import { Failure, Spinner } from './feedback.tsx';

interface FormActionsProps {
  verb: string;
  saving: { isPending: boolean; error: Error | null };
  onCancel: () => void;
}

/** The footer of a form in a dialog: any error from saving, and the Cancel and submit buttons. */
export function FormActions({ verb, saving, onCancel }: FormActionsProps): ReactNode {
  return (
    <>
      <Failure error={saving.error} />
      <div className="row end">
        <button type="button" className="button" onClick={onCancel}>
          Cancel
        </button>
        <button className="button primary" disabled={saving.isPending}>
          {saving.isPending && <Spinner />} {verb}
        </button>
      </div>
    </>
  );
}
