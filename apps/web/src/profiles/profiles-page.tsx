import './profiles.css';
import type { Profile } from '@laketender/contracts/profiles';
import { Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useCanOperateFleet } from '../api/caller.ts';
import { useProfiles } from '../api/profiles.ts';
import { Badge, Loaded } from '../components/feedback.tsx';
import { Grid, type Column } from '../components/grid.tsx';
import { PageHeading } from '../components/shell.tsx';
import { useUrlFilters } from '../components/url-filters.ts';
import { formatCount } from '../format.ts';
import { effectiveDifferences } from './differences.ts';
import { FIELDS, formatSetting, type SettingField } from './fields.ts';
import { ProfileSelect } from './profile-select.tsx';

export function ProfilesPage(): ReactNode {
  const add = useCanOperateFleet() && (
    <Link to="/profiles/_new" className="button primary">
      <Plus size={16} /> New profile
    </Link>
  );
  return (
    <>
      <PageHeading
        title="Profiles"
        subtitle="A profile states objectives, and the scheduler turns them into jobs."
        actions={add}
      />
      <Loaded query={useProfiles()}>
        {(profiles) => (
          <>
            <div className="profile-cards">
              {profiles.map((profile) => (
                <ProfileCard key={profile.name} profile={profile} />
              ))}
            </div>
            <SideBySide profiles={profiles} />
          </>
        )}
      </Loaded>
    </>
  );
}

function ProfileCard({ profile: { name, description, builtIn, tables, version } }: { profile: Profile }) {
  return (
    <div className="card profile-card">
      <div className="row spread">
        <h2>
          <Link to={`/profiles/${name}`}>{name}</Link>
        </h2>
        {builtIn && <Badge>built in</Badge>}
      </div>
      <p className="muted">
        <bdi>{description}</bdi>
      </p>
      <div className="row spread">
        <Link to={`/?profile=${name}`}>{formatCount(tables, 'table')}</Link>
        <small className="muted">version {version}</small>
      </div>
    </div>
  );
}

function SideBySide({ profiles }: { profiles: Profile[] }) {
  const [{ left, right, all }, setFilter] = useUrlFilters(['left', 'right', 'all']);
  const named = (...names: string[]) =>
    names.flatMap((name) => profiles.filter((each) => each.name === name))[0] ?? profiles[0]!;
  const [first, second] = [named(left, 'olap'), named(right, 'etl')];
  const differing = new Set(
    effectiveDifferences(first.effective, second.effective).map(({ title }) => title),
  );
  const columnOf = ({ name, effective }: Profile): Column<SettingField> => ({
    title: name,
    cell: (field) => {
      const { value, source } = effective.find(({ key }) => key === field.key)!;
      return (
        <>
          <bdi className={differing.has(field.title) ? 'differs' : undefined}>
            {formatSetting(field, value)}
          </bdi>
          <small>{source === 'default' ? 'default' : `set by ${name}`}</small>
        </>
      );
    },
  });
  const setting: Column<SettingField> = {
    title: 'Setting',
    cell: ({ title, description }) => (
      <span className="setting-name">
        {title}
        <small>{description}</small>
      </span>
    ),
  };
  const fields = FIELDS.filter(({ title }) => all || differing.has(title));
  return (
    <section className="stack">
      <div className="row spread plan-heading">
        <h2>Side by side</h2>
        <div className="row">
          <ProfileSelect
            aria-label="First profile"
            value={first.name}
            onChange={(name) => setFilter('left', name)}
          />
          <ProfileSelect
            aria-label="Second profile"
            value={second.name}
            onChange={(name) => setFilter('right', name)}
          />
          <label className="row">
            <input
              type="checkbox"
              checked={!all}
              onChange={({ target }) => setFilter('all', target.checked ? '' : 'true')}
            />
            Only differences
          </label>
        </div>
      </div>
      {fields.length === 0 ? (
        <p className="muted">They have the same settings.</p>
      ) : (
        <Grid
          label="Side by side"
          columns={[setting, ...[...new Set([first, second])].map(columnOf)]}
          items={fields}
          keyOf={({ key }) => key}
        />
      )}
    </section>
  );
}
