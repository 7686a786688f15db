import { HEALTHS } from '@laketender/contracts/decisions';
import type { TableFilter } from '@laketender/contracts/tables';
import type { ReactNode } from 'react';
import { usePoolNames } from '../api/pools.ts';
import { useProfileNames } from '../api/profiles.ts';
import { useAddress } from '../components/address.ts';
import { SearchBox } from '../components/search-box.tsx';
import { HEALTH } from '../tables/labels.tsx';

const NAMES: (keyof TableFilter)[] = [
  'search',
  'health',
  'profile',
  'pool',
  'type',
  'paused',
  'missesObjective',
  'tag',
  'owner',
];

/** Reads the table filter from the URL's parameters. The server validates the values. */
export function filterOf(params: URLSearchParams): TableFilter {
  const given = NAMES.map((name) => [name, params.get(name)?.trim()] as const).filter(([, value]) => value);
  return Object.fromEntries(given);
}

export function Filters(): ReactNode {
  const [params, change] = useAddress();
  const named = (names: string[]) => Object.fromEntries(names.map((name) => [name, name]));
  return (
    <div className="row filters" role="search" aria-label="Filter the tables">
      <SearchBox name="search" label="Search by name" />
      <Choice
        name="health"
        label="Health"
        options={Object.fromEntries(HEALTHS.map((health) => [health, HEALTH[health].label]))}
      />
      <Choice name="profile" label="Profile" options={named(useProfileNames())} />
      <Choice name="pool" label="Pool" options={named(usePoolNames())} />
      <Choice
        name="type"
        label="Type"
        options={{ MERGE_ON_READ: 'Merge on read', COPY_ON_WRITE: 'Copy on write' }}
      />
      <Choice
        name="missesObjective"
        label="Objective"
        options={{ true: 'Objective missed', false: 'Objective met' }}
      />
      <Choice name="paused" label="State" options={{ true: 'Paused', false: 'Not paused' }} />
      <SearchBox name="tag" label="Tag" />
      <SearchBox name="owner" label="Owner" />
      {NAMES.some((name) => params.has(name)) && (
        <button className="link" onClick={() => change(Object.fromEntries(NAMES.map((name) => [name, ''])))}>
          Clear filters
        </button>
      )}
    </div>
  );
}

function Choice({
  name,
  label,
  options,
}: {
  name: keyof TableFilter;
  label: string;
  options: Record<string, string>;
}) {
  const [params, change] = useAddress();
  const value = params.get(name) ?? '';
  return (
    <select
      aria-label={label}
      className={value ? 'chosen' : undefined}
      value={value}
      onChange={({ target }) => change({ [name]: target.value })}
    >
      <option value="">{value ? `Any ${label.toLowerCase()}` : label}</option>
      {Object.entries({ ...(value && { [value]: value }), ...options }).map(([option, text]) => (
        <option key={option} value={option}>
          {text}
        </option>
      ))}
    </select>
  );
}
