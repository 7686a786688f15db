export type InstantState = 'requested' | 'inflight' | 'completed';

/** One action on the timeline, in the furthest state that it has reached. */
export interface Instant {
  /** 17 digits, or 14 in old tables. Times compare as strings. */
  time: string;
  /** As in the file's name: a compaction is `compaction` while pending, and `commit` once complete. */
  action: string;
  state: InstantState;
  /** Set once the instant is complete, if the timeline has completion times. */
  completionTime?: string;
  /** The names of the instant's files, by state. */
  files: Partial<Record<InstantState, string>>;
}

const COMPLETES_AS = new Map([
  ['compaction', 'commit'],
  ['logcompaction', 'deltacommit'],
  ['clustering', 'replacecommit'],
]);
const WRITE_ACTIONS = ['commit', 'deltacommit', 'replacecommit'];
const STATES: InstantState[] = ['requested', 'inflight', 'completed'];
const FILE_NAME =
  /^(\d+)(?:_(\d+))?(?:\.(commit|deltacommit|replacecommit|compaction|logcompaction|clustering|clean|rollback|restore|savepoint|indexing))?(?:\.(requested|inflight))?$/;

export function completedActionOf(action: string): string {
  return COMPLETES_AS.get(action) ?? action;
}

/** Whether the instant writes data files: an ingestion, a compaction or a clustering. */
export function isWrite(instant: Pick<Instant, 'action'>): boolean {
  return WRITE_ACTIONS.includes(completedActionOf(instant.action));
}

/** Groups a timeline folder's file names into instants, oldest first. Other files are ignored. */
export function instantsOf(fileNames: string[]): Instant[] {
  const instants: Instant[] = [];
  const byTime = new Map<string, Instant[]>();
  for (const name of fileNames.toSorted()) {
    const parts = FILE_NAME.exec(name);
    // Only an inflight `commit` leaves its action out of the file name.
    const action = parts?.[3] ?? (parts?.[4] === 'inflight' ? 'commit' : undefined);
    const time = parts?.[1];
    if (!parts || time === undefined || action === undefined) continue;
    const state = (parts[4] ?? 'completed') as InstantState;
    let ofTime = byTime.get(time);
    if (!ofTime) byTime.set(time, (ofTime = []));
    let instant = ofTime.find((each) => completedActionOf(each.action) === completedActionOf(action));
    if (!instant) {
      instant = { time, action, state, files: {} };
      ofTime.push(instant);
      instants.push(instant);
    }
    instant.files[state] = name;
    if (STATES.indexOf(state) < STATES.indexOf(instant.state)) continue;
    instant.action = action;
    instant.state = state;
    if (parts[2]) instant.completionTime = parts[2];
    else if (instant.completionTime) delete instant.completionTime;
  }
  return instants.sort((a, b) => compareText(a.time, b.time) || compareText(a.action, b.action));
}

export function compareText(a: string, b: string): number {
  return a === b ? 0 : a < b ? -1 : 1;
}

export function isCompaction({ action }: Instant): boolean {
  return action === 'compaction' || action === 'logcompaction';
}
