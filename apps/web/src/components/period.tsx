import type { ReactNode } from 'react';
import { useAddress } from './address.ts';

const PERIODS = [
  { hours: '3', label: '3 hours' },
  { hours: '24', label: '24 hours' },
  { hours: '168', label: '7 days' },
  { hours: '720', label: '30 days' },
] as const;

/** Returns the period that charts and totals cover, from the URL's `?hours=`. */
export function usePeriod(): (typeof PERIODS)[number] {
  const [params] = useAddress();
  return PERIODS.find(({ hours }) => hours === params.get('hours')) ?? PERIODS[1];
}

export function PeriodPicker(): ReactNode {
  const [, change] = useAddress();
  return (
    <select
      aria-label="Period"
      value={usePeriod().hours}
      onChange={({ target }) => change({ hours: target.value })}
    >
      {PERIODS.map(({ hours, label }) => (
        <option key={hours} value={hours}>
          Last {label}
        </option>
      ))}
    </select>
  );
}
