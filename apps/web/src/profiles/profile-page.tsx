import {
  OBSERVE,
  profileChangeSchema,
  type Profile,
  type ProfileContent,
  type Revision,
} from '@laketender/contracts/profiles';
import { layered } from '@laketender/policy/profiles/resolve';
import { useMutation } from '@tanstack/react-query';
import { useState, type ReactNode } from 'react';
import { Link, useNavigate, useParams, useSearchParams } from 'react-router';
import { useCanOperateFleet } from '../api/caller.ts';
import { useChange } from '../api/change.ts';
import {
  deleteProfile,
  revertProfile,
  saveProfile,
  useProfiles,
  useProfileVersions,
} from '../api/profiles.ts';
import { Confirm } from '../components/dialog.tsx';
import { Badge, Empty, Loaded, Notice } from '../components/feedback.tsx';
import { Field } from '../components/field.tsx';
import { problemWithNewName } from '../components/new-name.ts';
import { PageHeading } from '../components/shell.tsx';
import { formatCount } from '../format.ts';
import { profileDifferences, textDifference } from './differences.ts';
import { problemsIn, useDraft } from './draft.ts';
import { History } from './history.tsx';
import { Review } from './review.tsx';
import { SaveBar } from './save-bar.tsx';
import { SettingsForm } from './settings-form.tsx';

const BLANK: ProfileContent = { description: '', settings: {} };
const DEFAULTS = layered('', {});
const PARENT = { to: '/profiles', label: 'Profiles' };

export function ProfilePage(): ReactNode {
  const { name = '' } = useParams();
  return (
    <Loaded query={useProfiles()}>
      {(profiles) => {
        const profile = profiles.find((each) => each.name === name);
        if (profile) return <ProfileView key={name} profile={profile} />;
        return (
          <>
            <PageHeading title={name} parent={PARENT} />
            <Empty title="There is no such profile" />
          </>
        );
      }}
    </Loaded>
  );
}

/** The page for a new profile, which starts as a copy of the profile that `?from=` names, if any. */
export function NewProfilePage(): ReactNode {
  const from = useSearchParams()[0].get('from');
  const profiles = useProfiles();
  const canOperate = useCanOperateFleet();
  return (
    <>
      <PageHeading title="New profile" parent={PARENT} />
      {canOperate ? (
        <Loaded query={profiles}>
          {(all) => <Editor start={all.find(({ name }) => name === from) ?? BLANK} others={all} />}
        </Loaded>
      ) : (
        <Empty title="Only operators and admins of all teams make profiles" />
      )}
    </>
  );
}

function ProfileView({ profile }: { profile: Profile }) {
  const { name, builtIn, tables, version } = profile;
  const canOperate = useCanOperateFleet();
  const navigate = useNavigate();
  const remove = useMutation({
    mutationFn: () => deleteProfile(name),
    onSuccess: () => navigate('/profiles'),
  });
  const actions = (
    <>
      <Link to={`/?profile=${name}`} className="button">
        {formatCount(tables, 'table')}
      </Link>
      {canOperate && (
        <Link to={`/profiles/_new?from=${name}`} className="button">
          Make a copy
        </Link>
      )}
      {canOperate && !builtIn && (
        <Confirm
          label="Delete…"
          title={`Delete the profile ${name}?`}
          action="Delete the profile"
          onConfirm={() => remove.mutateAsync()}
        >
          Its settings and its {formatCount(version, 'version')} are deleted for good.
        </Confirm>
      )}
    </>
  );
  return (
    <>
      <PageHeading
        title={name}
        parent={PARENT}
        badges={builtIn && <Badge>built in</Badge>}
        subtitle={`Version ${version}. What it leaves blank is the default, and a table's overrides come first.`}
        actions={actions}
      />
      {name === OBSERVE && <Notice tone="neutral">This profile runs nothing, and cannot be changed.</Notice>}
      <Editor start={profile} existing={profile} others={[]} />
    </>
  );
}

interface EditorProps {
  start: ProfileContent;
  existing?: Profile;
  /** The existing profiles, whose names a new profile cannot take. */
  others: Profile[];
}

function Editor({ start, existing, others }: EditorProps) {
  const mayEdit = useCanOperateFleet() && existing?.name !== OBSERVE;
  const navigate = useNavigate();
  const draft = useDraft({
    name: existing?.name ?? '',
    description: start.description,
    settings: start.settings,
    ifVersion: existing?.version ?? 0,
  });
  const { name, ...content } = draft.value;
  const [proposal, setProposal] = useState<{ value: ProfileContent; version?: number }>();
  const save = useChange(({ value, version }: NonNullable<typeof proposal>) =>
    version ? revertProfile(name, version) : saveProfile(name, value),
  );
  const propose = (next: typeof proposal) => {
    save.reset();
    setProposal(next);
  };
  const finish = () => {
    setProposal(undefined);
    if (existing) draft.discard();
    else void navigate(`/profiles/${name}`);
  };

  const problems = problemsIn(profileChangeSchema, content);
  const badName = problemWithNewName(name, others);
  if (badName && draft.isDirty) problems.set('name', badName);
  const problemOf = (key: string) =>
    problems.has(key) && <span className="problem">{problems.get(key)}</span>;

  return (
    <>
      <fieldset className="card form wide" disabled={!mayEdit}>
        {!existing && (
          <Field label="Name" hint={problemOf('name') || 'Lower-case letters, digits, "-" and "_".'}>
            <input autoFocus value={name} onChange={({ target }) => draft.change({ name: target.value })} />
          </Field>
        )}
        <Field label="Description" hint={problemOf('description')}>
          <input
            dir="auto"
            value={content.description}
            placeholder="Which tables it is for"
            onChange={({ target }) => draft.change({ description: target.value })}
          />
        </Field>
      </fieldset>
      <SettingsForm
        key={draft.key}
        settings={content.settings}
        inherited={DEFAULTS}
        level="set here"
        problems={problems}
        onChange={mayEdit ? (settings) => draft.change({ settings }) : undefined}
      />
      {draft.isDirty && (
        <SaveBar
          problems={problems.size}
          onReview={() => propose({ value: content })}
          onDiscard={draft.discard}
        />
      )}
      {save.isSuccess && !draft.isDirty && <Notice tone="good">The change is in force.</Notice>}
      {existing && <ProfileHistory name={name} onRevert={mayEdit ? propose : undefined} />}
      {proposal && (
        <Review
          title={proposal.version ? `Revert to version ${proposal.version}?` : `Save the profile ${name}?`}
          proposal={{ profile: name, change: proposal.value }}
          before={existing?.effective ?? DEFAULTS}
          after={layered(name, proposal.value.settings)}
          also={textDifference('Description', existing?.description ?? '', proposal.value.description)}
          verb={proposal.version ? 'Revert' : 'Save the profile'}
          saving={save}
          onSave={() => save.mutate(proposal, { onSuccess: finish })}
          onClose={() => propose(undefined)}
        />
      )}
    </>
  );
}

interface ProfileHistoryProps {
  name: string;
  onRevert: ((version: Revision<ProfileContent>) => void) | undefined;
}

function ProfileHistory({ name, onRevert }: ProfileHistoryProps) {
  const versions = useProfileVersions(name);
  return <History versions={versions} differences={profileDifferences} blank={BLANK} onRevert={onRevert} />;
}
