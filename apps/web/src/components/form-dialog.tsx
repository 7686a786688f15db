import type { ReactNode, SubmitEvent } from 'react';
import { useChange } from '../api/change.ts';
import { Dialog } from './dialog.tsx';
import { FormActions } from './form-actions.tsx';

interface FormDialogProps {
  title: string;
  verb: string;
  /** The dialog closes when this resolves, and shows the error if it throws or rejects. */
  save: (form: FormData) => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
}

export function FormDialog({ title, verb, save, onClose, children }: FormDialogProps): ReactNode {
  const saving = useChange(save);
  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    saving.mutate(new FormData(event.currentTarget), { onSuccess: onClose });
  };
  return (
    <Dialog title={<bdi>{title}</bdi>} onClose={onClose} shape="wide">
      <form className="form wide flush" onSubmit={submit}>
        {children}
        <FormActions verb={verb} saving={saving} onCancel={onClose} />
      </form>
    </Dialog>
  );
}
