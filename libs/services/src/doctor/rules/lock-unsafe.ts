import { RefusedError } from '@laketender/common/errors';
import { findLockProvider, lockFolderOf, SHARED_LOCKS, type LockSpec } from '@laketender/locks/lock-spec';
import { checkLockSpec } from '@laketender/locks/open-lock';
import { readOwnedFile, type OwnedFile } from '@laketender/locks/owned-file';
import { describeOwner, hasExited } from '@laketender/locks/owner';
import { FLINK_LOCK, HUDI_LOCK, LOCK_FILE_NAME } from '@laketender/locks/providers/filesystem/spec';
import { DEFAULT_TIMING } from '@laketender/locks/timing';
import { openStorage } from '@laketender/storage/open-storage';
import { isSigned, timesNotedAsOurs } from '@laketender/table-format/instants/signature';
import { epochMsOf } from '@laketender/table-format/table/clock';
import { HEARTBEAT_FOLDER } from '@laketender/table-format/timeline/heartbeat';
import type { DiagnosticContext } from '../diagnostic-context.ts';
import { describeDuration, HOUR, MINUTE } from '../durations.ts';
import { faultIn } from '../run-checks.ts';
import type { Check, Violation } from '../violation.ts';

const ACTIVE_FOR = 10 * MINUTE;
const DECLARE = 'Give every writer one lock provider that Laketender supports, and declare that one.';

export const lockUnsafe: Check = {
  rule: 'lock-unsafe',
  isQuick: true,
  async run(context) {
    const usual = await readOwnedFile(context.storage, HUDI_LOCK);
    return [...(await ofDeclaration(context, usual)), ...(await ofLockFiles(context, usual))];
  },
};

/** Checks the declared lock. `usual` is the lock file at the default path, if there is one. */
async function ofDeclaration(context: DiagnosticContext, usual: OwnedFile | null): Promise<Violation[]> {
  const { input, storage } = context;
  if (!input.lock) return [];
  const { provider } = input.lock;
  const unsafe = (summary: string, evidence: string): Violation[] => [
    {
      subject: 'declaration',
      severity: 'critical',
      summary,
      evidence,
      cause:
        "A table's properties do not record its writers' lock, and the declared one does not exclude them.",
      remedy: DECLARE,
    },
  ];
  const refusal = await faultIn(RefusedError, () =>
    Promise.resolve().then(() => checkLockSpec(input.lock as LockSpec, storage.location)),
  );
  if (refusal && findLockProvider(provider)?.file)
    return unsafe('The declared lock does not work on this storage.', refusal.message);
  if (refusal || provider === 'none') {
    const activity = await writersActivity(context);
    return activity
      ? unsafe(
          'Writers are active, and we share no lock with them.',
          `The declared lock is ${provider}, and ${activity}.`,
        )
      : [];
  }
  const otherLockFiles = SHARED_LOCKS.flatMap(({ name, file }) =>
    file && name !== provider ? [file.path] : [],
  );
  for (const path of otherLockFiles) {
    const file = path === HUDI_LOCK ? usual : await readOwnedFile(storage, path);
    if (file && !file.owner && file.modifiedMs > Math.max(context.now - ACTIVE_FOR, input.declaredAt ?? 0))
      return unsafe(
        'A writer takes another lock than the declared one.',
        `The declared lock is ${provider}, but a writer took ${path} ${describeDuration(context.now - file.modifiedMs)} ago.`,
      );
  }
  return [];
}

async function writersActivity(context: DiagnosticContext): Promise<string | undefined> {
  const inFlight = await context.instantInFlight();
  if (inFlight) return `the ${inFlight.action} ${inFlight.time} is in flight`;
  const { timeline, storage } = await context.table();
  const since = Math.max(context.now - ACTIVE_FOR, context.input.declaredAt ?? 0);
  const clock = await context.clock();
  for (const write of timeline.completedWrites.toReversed()) {
    if (epochMsOf(clock, write.time) < since) return undefined;
    const isOurs =
      isSigned((await timeline.commitMetadata(write)).extraMetadata) ||
      (await timesNotedAsOurs(storage)).has(write.time);
    if (!isOurs) return `a writer committed ${write.time}`;
  }
  return undefined;
}

async function ofLockFiles(context: DiagnosticContext, usual: OwnedFile | null): Promise<Violation[]> {
  const { storage, input } = context;
  const violations: Violation[] = [];
  const folder = input.lock ? lockFolderOf(input.lock) : undefined;
  const places = [
    ...[HUDI_LOCK, FLINK_LOCK].map((path) => ({ path, name: path, storage })),
    ...(folder === undefined
      ? []
      : [{ path: LOCK_FILE_NAME, name: `${folder}/${LOCK_FILE_NAME}`, storage: openStorage(folder) }]),
  ];
  for (const place of places) {
    const file = place.name === HUDI_LOCK ? usual : await readOwnedFile(place.storage, place.path);
    const why = file && (await whyStale(context, file));
    if (!why) continue;
    violations.push({
      subject: place.name,
      severity: 'high',
      summary: 'A lock is held by nobody alive, so every writer waits for it and then fails.',
      evidence: `${place.name} was taken ${describeDuration(context.now - file.modifiedMs)} ago, ${why}.`,
      cause: "Its holder was killed, and Hudi's file system lock does not expire by default.",
      remedy: 'Make sure that no writer is running, and break the lock.',
      fix: { kind: 'break-lock', path: place.path },
    });
  }
  return violations;
}

async function whyStale(
  context: DiagnosticContext,
  { owner, modifiedMs }: OwnedFile,
): Promise<string | undefined> {
  const age = context.now - modifiedMs;
  if (owner)
    return hasExited(owner) || age > DEFAULT_TIMING.ownExpiryMs
      ? `by ${describeOwner(owner)}, which is gone`
      : undefined;
  if (age <= HOUR) return undefined;
  // A writer that waits for the lock also has a heartbeat, so only an instant that began before the lock was
  // taken, or within an hour after, counts as a possible holder.
  const clock = await context.clock();
  for (const time of await context.storage.listNames(HEARTBEAT_FOLDER)) {
    const mayHold = /^\d+$/.test(time) && epochMsOf(clock, time) < modifiedMs + HOUR;
    if (mayHold && (await context.heartbeatOf(time)).is === 'alive') return undefined;
  }
  return 'and no write that could hold it has a live heartbeat';
}
