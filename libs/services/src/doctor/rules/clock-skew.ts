import { observedOffset } from '@laketender/table-format/table/clock';
import { wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { zoneOffsets } from '@laketender/table-format/timeline/time-zones';
import { describeDuration, HOUR, MINUTE } from '../durations.ts';
import type { Check, Violation } from '../violation.ts';

const MAX_AHEAD_MS = 5 * MINUTE;

export const clockSkew: Check = {
  rule: 'clock-skew',
  isQuick: true,
  async run(context) {
    const table = await context.table();
    const { timezone } = context.input;
    const isUtc = table.config.timelineZone === 'UTC';
    const presumed = zoneOffsets(isUtc ? 'UTC' : timezone);
    const zone = isUtc
      ? "the table's zone, UTC"
      : timezone
        ? `the declared zone, ${timezone}`
        : "this machine's zone";
    const seen = await observedOffset(table);
    const isElsewhere = seen !== null && seen.offsetMs !== presumed(seen.at);
    const violations: Violation[] = [];
    if (isElsewhere) {
      violations.push({
        subject: 'zone',
        severity: 'high',
        summary: "The writers' clock is in another time zone than expected.",
        evidence: `Recent instants are ${inHours(seen.offsetMs)} from the times of their files. They would be ${inHours(presumed(seen.at))} in ${zone}.`,
        cause: isUtc
          ? 'A writer ignores hoodie.table.timeline.timezone, or its clock is wrong.'
          : "A LOCAL timeline is in the writers' zone, which the table does not record.",
        remedy: isUtc
          ? 'Run every writer in UTC. Never rename instants.'
          : "Declare the writers' zone, and run every writer in that one zone. Never rename instants.",
      });
    }
    const newest = table.timeline.newestTime ?? '';
    const ahead = wallTimeOf(newest) - context.now - (isElsewhere ? seen.offsetMs : presumed(context.now));
    if (ahead > MAX_AHEAD_MS) {
      violations.push({
        subject: 'future',
        severity: 'high',
        summary: 'The newest instant lies in the future.',
        evidence: `${newest} is ${describeDuration(ahead)} ahead of now, in ${isElsewhere ? "the writers' zone" : zone}.`,
        cause:
          "A writer's clock is fast, or it runs in a zone further east. Writes that follow get earlier instants, and incremental readers miss them.",
        remedy:
          "Declare the writers' zone. If it is right, correct that writer's clock, and pause the others until that time has come. Never rename instants.",
      });
    }
    return violations;
  },
};

function inHours(ms: number): string {
  return `${ms < 0 ? '' : '+'}${ms / HOUR} h`;
}
