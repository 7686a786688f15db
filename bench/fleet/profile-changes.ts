import { setTimeout as sleep } from 'node:timers/promises';
import type { Decision } from '@laketender/contracts/decisions';
import type { Profile } from '@laketender/contracts/profiles';
import type { Overrides } from '@laketender/contracts/settings';
import type { Table } from '@laketender/contracts/tables';
import { expect } from 'vitest';
import type { Client } from '../../testing/service/client.ts';
import { NEVER, POLICIES, WRITTEN, type Member } from './layout.ts';
import type { Figure } from './report.ts';
import type { Stage } from './stage.ts';

const POLL_MS = 100;
const TIMEOUT_MS = 600_000;
const SAMPLED_TABLES = 40;
const PROFILE_NAMES = [...new Set(Object.values(POLICIES).map(({ profile }) => profile))];

/** Each is made to every profile, after the one before. The last leaves the worker hours of work. */
export const CHANGES: Record<string, (settings: Overrides) => Overrides> = {
  'a threshold that few tables cross': ({ compaction, ...rest }) => ({
    ...rest,
    compaction: {
      ...compaction,
      deltaCommits: (compaction?.deltaCommits ?? 5) + 2,
      logAgeMinutes: NEVER,
      logPercent: NEVER,
    },
  }),
  'a service switched on or off': ({ clustering, ...rest }) => ({
    ...rest,
    clustering: { ...clustering, enabled: clustering?.enabled === false },
  }),
  'a threshold that every table crosses': ({ compaction, ...rest }) => ({
    ...rest,
    compaction: { ...compaction, enabled: true, deltaCommits: 1 },
  }),
};

/**
 * The tables whose stored decisions, next job or health do not follow from their profile. It works those out for
 * itself, from the few settings that the changes touch. A job that was queued before the change is left to run.
 */
const NOT_FOLLOWING = `
  SELECT id, profile, this.*, health, findings FROM tables JOIN profiles ON profiles.name = profile
    JOIN table_observations AS observation ON observation."tableId" = id JOIN table_schedules AS schedule ON schedule."tableId" = id,
    LATERAL (SELECT
      settings #>> '{compaction,enabled}' IS DISTINCT FROM 'false' AS compacts,
      settings #>> '{clustering,enabled}' IS DISTINCT FROM 'false' AS clusters,
      (facts #>> '{backlog,deltaCommits}')::int >= (settings #>> '{compaction,deltaCommits}')::int AS "isOver",
      decisions #>> '{1,state}' AS compaction, decisions #>> '{2,state}' AS clustering,
      EXISTS (SELECT FROM jobs WHERE "tableId" = id AND state IN ('queued', 'running')) AS "hasJob" OFFSET 0) AS this
  WHERE ($1::uuid[] IS NULL OR id = ANY ($1)) AND (
    clustering = CASE WHEN clusters THEN 'not-needed' ELSE 'off' END
    AND CASE WHEN NOT compacts THEN compaction = 'off'
      WHEN "hasJob" THEN true
      WHEN NOT "isOver" THEN compaction = 'not-needed'
      WHEN lock IS NULL THEN compaction = 'waiting' AND rank IS NULL
      ELSE compaction IN ('due', 'waiting') AND rank IS NOT NULL END
    AND (findings @> '[{"rule": "no-lock"}]') = ((compacts OR clusters) AND lock IS NULL)
    AND health::text = CASE WHEN findings @? '$[*] ? (@.severity != "information")' THEN 'warning'
      WHEN compacts OR clusters THEN 'healthy' ELSE 'observed' END
  ) IS NOT TRUE`;

/** Changes every profile through the API, and times how long it takes until every table follows. */
export async function timeProfileChange(
  stage: Stage,
  client: Client,
  members: Member[],
  what: string,
): Promise<Figure> {
  const profiles = await Promise.all(PROFILE_NAMES.map((name) => client.get<Profile>(`/profiles/${name}`)));
  const since = new Date();
  for (const { name, settings } of profiles)
    await client.expecting(200, 'PUT', `/profiles/${name}`, { settings: CHANGES[what]!(settings) });
  const seconds = ((await awaitInForce(stage)) - since.getTime()) / 1000;
  await checkShownState(stage, client, members);
  const changed = await stage.count(
    '(SELECT DISTINCT "tableId" FROM decisions WHERE "decidedAt" >= $1) AS changed',
    [since.toISOString()],
  );
  return {
    what: `Profiles in force, after ${what}`,
    value: seconds,
    target: 10,
    unit: 's',
    detail: `a decision changed for ${changed} tables`,
  };
}

/**
 * Checking every table takes seconds of CPU, so it begins when the scheduler says that its passes have ended. Returns
 * the time of the snapshot in which the last table followed.
 */
async function awaitInForce(stage: Stage): Promise<number> {
  const deadline = Date.now() + TIMEOUT_MS;
  while ((await stage.count('profiles WHERE "passAfter" IS NOT NULL')) > 0 && Date.now() < deadline)
    await sleep(POLL_MS);
  for (let ids: string[] | null = null; ; await sleep(POLL_MS)) {
    const at = Date.now();
    const { rows }: { rows: { id: string }[] } = await stage.db.query(NOT_FOLLOWING, [ids]);
    ids = rows.map(({ id }) => id);
    if (ids.length === 0) return at;
    if (at > deadline)
      throw new Error(`${ids.length} tables do not follow their profile: ${JSON.stringify(rows[0])}`);
  }
}

/** The API computes a table's decisions anew for each request, so they must equal the stored ones. */
async function checkShownState(stage: Stage, client: Client, members: Member[]): Promise<void> {
  const sample = members.filter(({ kind }) => !WRITTEN.includes(kind)).slice(-SAMPLED_TABLES);
  const { rows } = await stage.db.query<{ id: string; health: string; decisions: Decision[] }>(
    'SELECT id, health, decisions FROM tables JOIN table_schedules ON "tableId" = id WHERE tables.name = ANY ($1)',
    [sample.map(({ name }) => name)],
  );
  for (const { id, health, decisions } of rows) {
    expect(await client.get<Table>(`/tables/${id}`)).toMatchObject({ health });
    expect(await client.all(`/tables/${id}/decisions`)).toMatchObject(decisions);
  }
}
