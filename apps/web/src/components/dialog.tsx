import { X } from 'lucide-react';
import { Dialog as Primitive } from 'radix-ui';
import { useState, type ReactNode } from 'react';
import { Failure, Spinner } from './feedback.tsx';

interface DialogProps {
  title: ReactNode;
  onClose: () => void;
  /** A `drawer` is a tall panel at the side, for details. */
  shape?: 'box' | 'wide' | 'drawer';
  children: ReactNode;
}

/** A modal dialog, which is open for as long as it is rendered. */
export function Dialog({ title, onClose, shape = 'box', children }: DialogProps): ReactNode {
  const [opener] = useState(document.activeElement);
  return (
    <Primitive.Root open onOpenChange={onClose}>
      <Primitive.Portal>
        <div className="backdrop" />
        <Primitive.Content
          className={`card dialog ${shape}`}
          aria-describedby={undefined}
          onCloseAutoFocus={() =>
            (opener instanceof HTMLElement || opener instanceof SVGElement) && opener.focus()
          }
        >
          <div className="dialog-heading">
            <Primitive.Title>{title}</Primitive.Title>
            <Primitive.Close className="icon-button" aria-label="Close">
              <X size={16} />
            </Primitive.Close>
          </div>
          {children}
        </Primitive.Content>
      </Primitive.Portal>
    </Primitive.Root>
  );
}

interface ConfirmProps {
  /** The text of the button that opens the dialog. */
  label: ReactNode;
  className?: string;
  title: ReactNode;
  /** The text of the dialog's button that confirms the action. */
  action: string;
  /** The dialog closes when this resolves, and shows the error if it rejects. */
  onConfirm: () => Promise<unknown>;
  /** What will happen, and what will be deleted. */
  children: ReactNode;
}

/** A button that asks for confirmation in a dialog before it acts. */
export function Confirm({ label, className = 'button danger', ...question }: ConfirmProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" className={className} onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && <ConfirmDialog {...question} onClose={() => setOpen(false)} />}
    </>
  );
}

type ConfirmDialogProps = Omit<ConfirmProps, 'label' | 'className'> & { onClose: () => void };

function ConfirmDialog({ title, action, onConfirm, onClose, children }: ConfirmDialogProps) {
  const [isBusy, setBusy] = useState(false);
  const [error, setError] = useState<Error | null>(null);
  const confirm = () => {
    setBusy(true);
    onConfirm().then(onClose, (failure: Error) => {
      setError(failure);
      setBusy(false);
    });
  };
  return (
    <Dialog title={title} onClose={onClose}>
      <div>{children}</div>
      <Failure error={error} />
      <div className="row end">
        <button type="button" className="button" onClick={onClose}>
          Cancel
        </button>
        <button type="button" className="button primary destructive" disabled={isBusy} onClick={confirm}>
          {isBusy && <Spinner />} {action}
        </button>
      </div>
    </Dialog>
  );
}
