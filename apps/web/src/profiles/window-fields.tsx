import { WEEKDAYS, type Window } from '@laketender/contracts/settings';
import { X } from 'lucide-react';
import type { ReactNode } from 'react';

export function nightWindow(): Window {
  return { from: '22:00', to: '06:00', timezone: new Intl.DateTimeFormat().resolvedOptions().timeZone };
}

interface WindowFieldsProps {
  label: string;
  window: Window;
  onChange: (window: Window) => void;
  onRemove: () => void;
  children?: ReactNode;
}

export function WindowFields({ label, window, onChange, onRemove, children }: WindowFieldsProps): ReactNode {
  const days: readonly string[] = window.days ?? WEEKDAYS;
  const toggle = (day: string) => {
    const chosen = WEEKDAYS.filter((each) => days.includes(each) !== (each === day));
    onChange({ ...window, days: chosen.length === WEEKDAYS.length ? undefined : chosen });
  };
  const input = (name: 'from' | 'to' | 'timezone', title: string, type: string) => (
    <input
      type={type}
      aria-label={title}
      value={window[name]}
      onChange={({ target }) => onChange({ ...window, [name]: target.value })}
    />
  );
  return (
    <div className="window-fields" role="group" aria-label={label}>
      {children}
      {input('from', 'From', 'time')}
      <span className="muted">to</span>
      {input('to', 'To', 'time')}
      {input('timezone', 'Time zone', 'text')}
      <span className="weekdays">
        {WEEKDAYS.map((day) => (
          <button key={day} type="button" aria-pressed={days.includes(day)} onClick={() => toggle(day)}>
            {day}
          </button>
        ))}
      </span>
      <button type="button" className="icon-button edits" aria-label={`Remove: ${label}`} onClick={onRemove}>
        <X size={16} />
      </button>
    </div>
  );
}
