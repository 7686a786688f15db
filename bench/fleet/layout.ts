import { join } from 'node:path';
import type { Overrides } from '@laketender/contracts/settings';
import type { NewTableBody } from '@laketender/contracts/tables';
import { BUILT_IN_PROFILES } from '@laketender/policy/profiles/built-in';

export type Kind = 'busy' | 'active' | 'idle' | 'neglected' | 'observed';

export interface Member {
  kind: Kind;
  name: string;
  path: string;
  tags: string[];
  owner: string;
  /** Whether its writer calls `POST /hints`. */
  sendsHints: boolean;
}

/** The kinds that get the commits, in equal shares. */
export const WRITTEN: Kind[] = ['busy', 'active'];

const BUSY = 50;
const ACTIVE = 1000;
const AREAS = ['sales', 'billing', 'rides', 'search', 'ads', 'risk', 'support'];
export const NEVER = 1_000_000;

/** Only counts of commits make work due, so the load does not depend on the fixture's age. */
export const PROFILES = {
  eager: {
    compaction: { deltaCommits: 5, logAgeMinutes: NEVER, logPercent: NEVER },
    cleaning: { keepCommits: 10, keepHours: 0 },
  },
  calm: { compaction: { deltaCommits: 20, logAgeMinutes: NEVER, logPercent: NEVER } },
  // The built-in `observe` cannot be changed.
  watch: BUILT_IN_PROFILES.observe!.settings,
} satisfies Record<string, Overrides>;

const LOCK = { provider: 'filesystem' } as const;
/** The modelled writers take the lock, and keep no heartbeat that would show it. */
const WRITER = { confirmed: true };

export const POLICIES = {
  busy: { profile: 'eager', lock: LOCK, writer: WRITER },
  active: { profile: 'calm', lock: LOCK, writer: WRITER },
  idle: { profile: 'calm', lock: LOCK, writer: WRITER },
  // These need a compaction and cannot get one, so they have findings.
  neglected: { profile: 'olap' },
  observed: { profile: 'watch' },
} satisfies Record<Kind, Partial<NewTableBody>>;

export function layOut(root: string, count: number): Member[] {
  return Array.from({ length: count }, (_, n) => {
    const name = `${AREAS[n % AREAS.length]}-${n}`;
    return {
      kind: kindOf(n),
      name,
      path: join(root, String(n % 100), name),
      tags: [n % 9 === 0 ? 'gold' : 'bronze', `region-${n % 4}`],
      owner: `team-${n % 40}`,
      sendsHints: n % 2 === 0,
    };
  });
}

function kindOf(n: number): Kind {
  if (n < BUSY) return 'busy';
  if (n < BUSY + ACTIVE) return 'active';
  if (n % 20 === 0) return 'neglected';
  return n % 10 === 1 ? 'observed' : 'idle';
}
