import type { ReactNode } from 'react';
import { formatCount } from '../format.ts';

interface SaveBarProps {
  problems: number;
  onReview: () => void;
  onDiscard: () => void;
}

export function SaveBar({ problems, onReview, onDiscard }: SaveBarProps): ReactNode {
  return (
    <div className="card save-bar row spread">
      <span role="status">
        {problems > 0 ? `${formatCount(problems, 'value')} to correct` : 'There are unsaved changes'}
      </span>
      <div className="row">
        <button className="button" onClick={onDiscard}>
          Discard
        </button>
        <button className="button primary" disabled={problems > 0} onClick={onReview}>
          Preview the change
        </button>
      </div>
    </div>
  );
}
