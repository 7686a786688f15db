import type { Payload, ProcessKind } from '@laketender/contracts/process-protocol';
import type { PrefixSettings } from '@laketender/contracts/storages';
import { lockFolderOf, type LockSpec } from '@laketender/locks/lock-spec';
import { storageProviderOf } from '@laketender/storage/location';
import { entryCovering } from '@laketender/storage/settings';

// A child process gets the credentials of the tables that its order names, and of no others.

type Locations = (string | undefined)[];

const ofTable = ({ path, lock }: { path: string; lock?: LockSpec | null }): Locations => [
  path,
  lock ? lockFolderOf(lock) : undefined,
];
const ofPlaces = (places: ({ location: string } | null | undefined)[]): Locations =>
  places.map((place) => place?.location);

const NAMED: {
  [Kind in ProcessKind]: {
    inOrder(order: Payload<Kind, 'order'>): Locations;
    inAnswer?(answer: Payload<Kind, 'answer'>): Locations;
  };
} = {
  job: { inOrder: ofTable },
  batch: { inOrder: ofTable },
  ingestion: { inOrder: ofTable },
  'full-check': { inOrder: ofTable },
  refresh: { inOrder: (order) => [...ofTable(order), ...ofPlaces(order.sources)] },
  query: {
    inOrder: ({ table, order }) => [table?.location, order.kind === 'export' ? order.path : undefined],
    inAnswer: ({ sources, offers }) =>
      ofPlaces([...sources, ...offers, ...offers.flatMap((offer) => offer.sources)]),
  },
};

/** The locations that one order may reach. */
export class StorageGrants<Kind extends ProcessKind> {
  private readonly locations: Set<string | undefined>;

  constructor(
    private readonly kind: Kind,
    order: Payload<Kind, 'order'>,
  ) {
    this.locations = new Set(NAMED[kind].inOrder(order));
  }

  addNamedIn(answer: Payload<Kind, 'answer'>): void {
    for (const location of NAMED[this.kind].inAnswer?.(answer) ?? []) this.locations.add(location);
  }

  /** The locations' settings as they are now, so that a long order gets a key that has been replaced. */
  async current(): Promise<PrefixSettings[]> {
    const remote = [...this.locations].flatMap((location) =>
      location && !storageProviderOf(location).isLocal ? [location] : [],
    );
    return [...new Set(await Promise.all(remote.map(entryCovering)))].filter((entry) => entry !== undefined);
  }
}
