import { joinPath, OWN_FOLDER, type Storage, type WritableStorage } from '@laketender/storage/storage';
import { markerFolderOf } from '../file-group/markers.ts';
import { createFence, fenceExists, fenceNameOf, TakenOverError, type Fence } from './fence.ts';
import type { AttemptTicket } from './publisher.ts';

// Other processes publish an attempt's files behind a second fence, which lies beside the attempt's own. The attempt
// removes it before it commits or rolls back, so none of them can add a file after that, however long it was frozen.
//
// Their results can be large, and hold values of the table's columns. So those pass through the table's own storage.

const RESULTS = /^results-(\d+)-/;

/** The right to work for an attempt from another process, as plain data. */
export interface SharedTicket extends AttemptTicket {
  resultsFolder: string;
}

export function sharedTicketOf(own: AttemptTicket, token: string): SharedTicket {
  return {
    ...own,
    fence: joinPath(markerFolderOf(own.time), fenceNameOf(`shared-${token}`)),
    resultsFolder: joinPath(OWN_FOLDER, `results-${own.time}-${token}`),
  };
}

/** Creates the fence that `sharedTicketOf` names. `own` is the attempt's fence. */
export async function openSharing(
  table: WritableStorage,
  own: Fence,
  { name, time }: AttemptTicket,
  token: string,
): Promise<void> {
  const shared = await createFence(table, markerFolderOf(time), `shared-${token}`);
  // A takeover removes fences until it finds none. So either it removes this one too, or ours is gone by now.
  if (await fenceExists(own)) return;
  await table.deleteFolder(shared.folder);
  await table.deleteFolderIfEmpty(markerFolderOf(time));
  throw new TakenOverError(
    `${table.location}: another process took over the ${name} ${time}, so we gave it up.`,
  );
}

/** Stops the holders of the ticket for good, and deletes their results. */
export async function closeSharing(own: Fence, ticket: SharedTicket): Promise<void> {
  await own.storage.deleteFolder(ticket.fence);
  await own.storage.deleteFolder(ticket.resultsFolder);
}

/** Whether the ticket's attempt still takes work, and this storage is the one that holds its table. */
export async function isSharingOpen(table: Storage, ticket: SharedTicket): Promise<boolean> {
  return (await table.stat(ticket.fence)) !== null;
}

export function writeResult(
  table: WritableStorage,
  ticket: SharedTicket,
  name: string,
  bytes: Uint8Array,
): Promise<void> {
  return table.fencedBy(ticket.fence).write(joinPath(ticket.resultsFolder, name), bytes);
}

export function readResult(table: Storage, ticket: SharedTicket, name: string): Promise<Buffer> {
  return table.read(joinPath(ticket.resultsFolder, name));
}

/** Deletes the results that dead attempts left, at the instant times for which `isOver` holds. */
export async function removeResults(
  table: WritableStorage,
  isOver: (time: string) => boolean,
): Promise<void> {
  for (const name of await table.listNames(OWN_FOLDER)) {
    const time = RESULTS.exec(name)?.[1];
    if (time !== undefined && isOver(time)) await table.deleteFolder(joinPath(OWN_FOLDER, name));
  }
}
