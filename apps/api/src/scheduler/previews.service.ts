import type { Decision } from '@laketender/contracts/decisions';
import type { Effect, PolicyPreview } from '@laketender/contracts/profiles';
import type { Overrides } from '@laketender/contracts/settings';
import { decide } from '@laketender/policy/decide';
import type { Situation } from '@laketender/policy/situation';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import { type Teams } from '../auth/teams.ts';
import { ProfilesService } from '../profiles/profiles.service.ts';
import { TablePolicies, withChange } from '../profiles/table-policies.ts';
import { Situations, type DecisionInput } from './situations.ts';

const TABLES_PER_BATCH = 500;
const MAX_CHANGES = 200;

/** Previews an unsaved change by running the scheduler's own decision logic with it. */
@Injectable()
export class PreviewsService {
  constructor(
    private readonly store: Store,
    private readonly situations: Situations,
    private readonly profiles: ProfilesService,
    private readonly policies: TablePolicies,
  ) {}

  async ofProfile(name: string, settings: Overrides, caller: Teams): Promise<Effect> {
    await this.profiles.check(name, settings, caller);
    const effect = noEffect();
    for (let after: string | undefined, isLast = false; !isLast;) {
      const ids = await this.store.profiles.idsOfTablesUsing(name, caller.teams, {
        after,
        take: TABLES_PER_BATCH,
      });
      for (const input of await this.situations.of(ids)) {
        const changed = input.situation(input.policy, (each) =>
          each === name ? settings : input.settingsOf(each),
        );
        add(effect, input, { ...changed, changedAt: changed.now });
      }
      after = ids.at(-1);
      isLast = ids.length < TABLES_PER_BATCH;
    }
    return effect;
  }

  async ofTable(id: string, change: PolicyPreview): Promise<Effect> {
    const input = await this.situations.ofTable(id);
    const policy = withChange(input.policy, change);
    await this.policies.check(policy);
    const changed = input.situation(policy);
    return add(noEffect(), input, { ...changed, changedAt: changed.now, managedSince: changed.now });
  }
}

function noEffect(): Effect {
  return {
    tables: 0,
    changedTables: 0,
    rewrittenBytes: { before: 0, after: 0 },
    deletedBytes: { before: 0, after: 0 },
    changes: [],
  };
}

function add(effect: Effect, { row: { id, name }, situation }: DecisionInput, changed: Situation): Effect {
  const sides = { before: decide(situation()).decisions, after: decide(changed).decisions };
  const bytesOf = (decisions: Decision[], services: string[]): number =>
    decisions.reduce(
      (sum, { service, estimate }) => sum + (services.includes(service) ? (estimate?.bytes ?? 0) : 0),
      0,
    );
  for (const side of ['before', 'after'] as const) {
    effect.rewrittenBytes[side] += bytesOf(sides[side], ['compaction', 'clustering']);
    effect.deletedBytes[side] += bytesOf(sides[side], ['cleaning']);
  }
  const changes = sides.before
    .map((before, position) => ({ table: { id, name }, before, after: sides.after[position]! }))
    .filter(
      ({ before, after }) => before.state !== after.state || before.estimate?.bytes !== after.estimate?.bytes,
    );
  effect.tables += 1;
  effect.changedTables += changes.length > 0 ? 1 : 0;
  effect.changes.push(...changes.slice(0, MAX_CHANGES - effect.changes.length));
  return effect;
}
