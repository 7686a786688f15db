import {
  tablePolicySchema,
  type Profile,
  type Switches,
  type TablePolicy,
} from '@laketender/contracts/profiles';
import type { Table } from '@laketender/contracts/tables';
import { resolveSettings } from '@laketender/policy/profiles/resolve';
import { Plus } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { Link } from 'react-router';
import { useCanOperate } from '../api/caller.ts';
import { useChange } from '../api/change.ts';
import { useProfiles } from '../api/profiles.ts';
import { changeTable, revertTable, useTableVersions } from '../api/tables.ts';
import { Badge, Loaded, Notice } from '../components/feedback.tsx';
import { Field } from '../components/field.tsx';
import { formatCount } from '../format.ts';
import { choiceDifferences, policyDifferences } from './differences.ts';
import { problemsIn, useDraft } from './draft.ts';
import { History } from './history.tsx';
import { ProfileSelect } from './profile-select.tsx';
import { Review } from './review.tsx';
import { SaveBar } from './save-bar.tsx';
import { SettingsForm } from './settings-form.tsx';
import { nightWindow, WindowFields } from './window-fields.tsx';

const BLANK: TablePolicy = { profile: '', overrides: {}, switches: [] };

/** A table's profile, overrides and switches, with a preview of each change and their history. */
export function TablePolicyPanel({ table }: { table: Table }): ReactNode {
  return (
    <Loaded query={useProfiles()}>
      {(profiles) => <PolicyEditor key={table.id} table={table} profiles={profiles} />}
    </Loaded>
  );
}

function PolicyEditor({ table, profiles }: { table: Table; profiles: Profile[] }) {
  const versions = useTableVersions(table);
  const canOperate = useCanOperate();
  const saved = { profile: table.profile, overrides: table.overrides, switches: table.switches };
  const draft = useDraft<TablePolicy>(saved);
  const [proposal, setProposal] = useState<{ value: TablePolicy; version?: number }>();
  const save = useChange(({ value, version }: NonNullable<typeof proposal>) =>
    version ? revertTable(table.id, version) : changeTable(table.id, value),
  );
  const propose = (next: typeof proposal) => {
    save.reset();
    setProposal(next);
  };

  const { profile, overrides, switches } = draft.value;
  const problems = problemsIn(tablePolicySchema, draft.value);
  const profileNamed = (name: string) => profiles.find((each) => each.name === name);
  const resolve = (policy: TablePolicy) =>
    resolveSettings(policy, (name) => profileNamed(name)?.settings ?? {}, Date.now());
  const below = resolve({ profile, overrides: {}, switches: problems.has('switches') ? [] : switches });
  const overridden = Object.values(overrides).flatMap((section) => Object.keys(section)).length;

  return (
    <section className="stack" aria-label="Policy">
      <fieldset className="card form wide policy" disabled={!canOperate}>
        <div className="row spread">
          <h2>Profile and overrides</h2>
          {below.profile !== profile && <Badge tone="info">{below.profile} is in force now</Badge>}
        </div>
        <Field
          label="Profile"
          hint={
            <>
              <bdi>{profileNamed(profile)?.description}</bdi>{' '}
              <Link to={`/profiles/${profile}`}>Open {profile}</Link>
            </>
          }
        >
          <ProfileSelect value={profile} onChange={(name) => draft.change({ profile: name })} />
        </Field>
        <SwitchList
          switches={switches}
          problem={problems.get('switches')}
          onChange={(changed) => draft.change({ switches: changed })}
        />
      </fieldset>
      <details className="card overrides">
        <summary>
          Every setting, and where it comes from{' '}
          <Badge tone={overridden > 0 ? 'info' : 'neutral'}>{formatCount(overridden, 'override')}</Badge>
        </summary>
        <SettingsForm
          key={draft.key}
          settings={overrides}
          inherited={below.sources}
          level="override"
          problems={problems}
          onChange={canOperate ? (changed) => draft.change({ overrides: changed }) : undefined}
        />
      </details>
      {draft.isDirty && (
        <SaveBar
          problems={problems.size}
          onReview={() => propose({ value: draft.value })}
          onDiscard={draft.discard}
        />
      )}
      {save.isSuccess && !draft.isDirty && <Notice tone="good">The change is in force.</Notice>}
      <History
        versions={versions}
        differences={policyDifferences}
        blank={BLANK}
        onRevert={canOperate ? propose : undefined}
      />
      {proposal && (
        <Review
          title={proposal.version ? `Revert to version ${proposal.version}?` : 'Save this change?'}
          proposal={{ tableId: table.id, change: proposal.value }}
          before={resolve(saved).sources}
          after={resolve(proposal.value).sources}
          also={choiceDifferences(saved, proposal.value)}
          verb={proposal.version ? 'Revert' : 'Save the change'}
          saving={save}
          onSave={() =>
            save.mutate(proposal, {
              onSuccess: () => {
                draft.discard();
                setProposal(undefined);
              },
            })
          }
          onClose={() => propose(undefined)}
        />
      )}
    </section>
  );
}

interface SwitchListProps {
  switches: Switches;
  problem: string | undefined;
  onChange: (switches: Switches) => void;
}

function SwitchList({ switches, problem, onChange }: SwitchListProps) {
  return (
    <div className="field">
      <h3>Switches by time of day</h3>
      <small>
        {switches.length === 0
          ? 'None: the profile holds all day.'
          : 'The first whose window is open takes the place of the profile. The table keeps the longest history that any of them asks for.'}
      </small>
      {switches.map((each, position) => (
        <WindowFields
          key={position}
          label={`Switch ${position + 1}`}
          window={each.window}
          onChange={(window) => onChange(switches.with(position, { ...each, window }))}
          onRemove={() => onChange(switches.toSpliced(position, 1))}
        >
          <ProfileSelect
            aria-label="Switch to"
            value={each.profile}
            onChange={(profile) => onChange(switches.with(position, { ...each, profile }))}
          />
        </WindowFields>
      ))}
      {problem && (
        <small className="problem" role="alert">
          {problem}
        </small>
      )}
      <button
        type="button"
        className="link edits"
        onClick={() => onChange([...switches, { profile: 'etl', window: nightWindow() }])}
      >
        <Plus size={14} /> Add a switch
      </button>
    </div>
  );
}
