import type { Observation } from '@laketender/contracts/timeline';
import { startOf, STEPS } from '../sample-steps.ts';
import { Repository } from './repository.ts';

/** The history of each table's totals, and of the fleet's. */
export class SampleRepository extends Repository {
  async recordTable(tableId: string, at: Date, totals: Observation): Promise<void> {
    const [lastWriteAt, oldestLogAt] = [totals.lastWriteAt, totals.oldestLogAt].map((text) =>
      text === null ? null : new Date(text),
    );
    await this.db.$executeRaw`
      INSERT INTO table_samples ("tableId", "stepMs", at, files, bytes, "logFiles", "logBytes", "smallFiles",
        "supersededBytes", instants, "recordsPerSecond", "lastWriteAt", "oldestLogAt")
      SELECT id, steps."stepMs", steps.at, ${totals.baseFiles + totals.logFiles}::int,
        ${totals.baseBytes + totals.logBytes}::float8, ${totals.logFiles}::int, ${totals.logBytes}::float8,
        ${totals.smallFiles}::int, ${totals.supersededBytes}::float8, ${totals.instants}::int,
        ${totals.recordsPerSecond}::float8, ${lastWriteAt}::timestamp, ${oldestLogAt}::timestamp
      FROM tables, jsonb_to_recordset(${stepsAt(at)}::jsonb) AS steps ("stepMs" int, at timestamp)
      WHERE id = ${tableId}::uuid FOR KEY SHARE OF tables
      ON CONFLICT ("tableId", "stepMs", at) DO UPDATE SET files = excluded.files, bytes = excluded.bytes,
        "logFiles" = excluded."logFiles", "logBytes" = excluded."logBytes", "smallFiles" = excluded."smallFiles",
        "supersededBytes" = excluded."supersededBytes", instants = excluded.instants,
        "recordsPerSecond" = excluded."recordsPerSecond", "lastWriteAt" = excluded."lastWriteAt",
        "oldestLogAt" = excluded."oldestLogAt"`;
  }

  async recordFleet(at: Date): Promise<void> {
    await this.db.$executeRaw`
      INSERT INTO fleet_samples ("stepMs", at, tables, files, bytes, "logFiles", "logBytes", "smallFiles", "supersededBytes")
      SELECT steps.*, totals.*
      FROM jsonb_to_recordset(${stepsAt(at)}::jsonb) AS steps ("stepMs" int, at timestamp), (
        SELECT count(*) AS tables,
          coalesce(sum((summary ->> 'baseFiles')::float8 + (summary ->> 'logFiles')::float8), 0) AS files,
          coalesce(sum(bytes), 0) AS bytes, coalesce(sum((summary ->> 'logFiles')::float8), 0) AS "logFiles",
          coalesce(sum("logBytes"), 0) AS "logBytes", coalesce(sum("smallFiles"), 0) AS "smallFiles",
          coalesce(sum((summary ->> 'supersededBytes')::float8), 0) AS "supersededBytes"
        FROM table_observations) AS totals
      ON CONFLICT ("stepMs", at) DO UPDATE SET tables = excluded.tables, files = excluded.files, bytes = excluded.bytes,
        "logFiles" = excluded."logFiles", "logBytes" = excluded."logBytes", "smallFiles" = excluded."smallFiles",
        "supersededBytes" = excluded."supersededBytes"`;
  }
}

function stepsAt(at: Date): string {
  return JSON.stringify(STEPS.map(({ stepMs }) => ({ stepMs, at: new Date(startOf(at.getTime(), stepMs)) })));
}
