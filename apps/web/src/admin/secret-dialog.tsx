import type { ReactNode } from 'react';
import { CopyBlock } from '../components/copy-block.tsx';
import { Dialog } from '../components/dialog.tsx';

export function SecretDialog({
  what,
  secret,
  onClose,
}: {
  what: string;
  secret: string;
  onClose: () => void;
}): ReactNode {
  return (
    <Dialog title={`Copy the ${what} now`} onClose={onClose}>
      <p>It is not shown again.</p>
      <CopyBlock label={`the ${what}`} text={secret} />
      <div className="row end">
        <button className="button primary" onClick={onClose}>
          Done
        </button>
      </div>
    </Dialog>
  );
}
