import { describe, it } from 'vitest';
import { IS_LONG, report, sampleOf, SEED } from '../../../../testing/proof/form.ts';
import { commitPointOf, FAILURES, freezeAt, survivesFailure, survivesStop } from './faults.ts';
import { Rehearsal } from './rehearsal.ts';
import { oneVersionEach, SCENARIOS } from './scenarios.ts';

/** Tries the points, and gives an error for each at which a check fails. `always` is among them in the quick form too. */
async function sweep(rehearsal, fault, survives, { always = [], until = Infinity } = {}) {
  const { changes, scenario } = rehearsal;
  const subject = `${scenario.name}, ${fault}`;
  const points = new Set([...sampleOf([...changes.keys()].slice(0, until), 1, subject), ...always]);
  const failures = [];
  for (const point of points) {
    await survives(point).catch((error) => {
      error.message = `After ${fault} at change ${point}, ${changes[point]}: ${error.message}`;
      failures.push(error);
    });
  }
  report(subject, { points: points.size, failed: failures.length });
  return failures;
}

describe.each(IS_LONG ? SCENARIOS : sampleOf(oneVersionEach(SEED), 2, 'scenarios'))('$name', (scenario) => {
  it('is finished by the next run wherever it fails or stops, and changes nothing when it thaws', async () => {
    const rehearsal = await Rehearsal.of(scenario);
    const always = [commitPointOf(rehearsal), rehearsal.changes.length - 1];
    const failures = await sweep(rehearsal, 'a stop', (point) => survivesStop(rehearsal, point), { always });

    const recovered = new Set();
    for (const failure of Object.keys(FAILURES)) {
      failures.push(
        ...(await sweep(rehearsal, failure, (point) =>
          survivesFailure(rehearsal, failure, point, recovered),
        )),
      );
    }

    const dead = rehearsal.copy();
    await freezeAt(rehearsal, dead, commitPointOf(rehearsal));
    await rehearsal.startFrom(dead);
    // From its first marker on, the second run does what the first did.
    const marker = rehearsal.changes.findIndex((change) => /^write .*\.marker\./.test(change));
    const until = marker < 0 ? Infinity : marker;
    failures.push(
      ...(await sweep(rehearsal, 'a second stop', (point) => survivesStop(rehearsal, point), { until })),
    );
    if (failures.length > 0) throw new AggregateError(failures);
  });
});
