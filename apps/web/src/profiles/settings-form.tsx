import './profiles.css';
import type { EffectiveSetting, Overrides } from '@laketender/contracts/settings';
import { Undo2 } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { Badge } from '../components/feedback.tsx';
import { formatSetting, SECTIONS, valueIn, withValue, type SettingField } from './fields.ts';
import { SettingInput } from './setting-input.tsx';

interface SettingsFormProps {
  settings: Overrides;
  /** The values that apply where `settings` sets none. */
  inherited: EffectiveSetting[];
  /** The text of the badge on a value that `settings` sets, such as "override". */
  level: string;
  problems: Map<string, string>;
  /** If undefined, the form is read-only. */
  onChange: ((settings: Overrides) => void) | undefined;
}

export function SettingsForm({
  settings,
  inherited,
  level,
  problems,
  onChange,
}: SettingsFormProps): ReactNode {
  return SECTIONS.map(({ title, fields }) => (
    <section key={title} className="card setting-section">
      <h3>{title}</h3>
      {fields.map((field) => (
        <SettingRow
          key={field.key}
          field={field}
          value={valueIn(settings, field)}
          inherited={inherited.find(({ key }) => key === field.key)!}
          level={level}
          problem={problems.get(field.key)}
          onChange={onChange && ((value) => onChange(withValue(settings, field, value)))}
        />
      ))}
    </section>
  ));
}

interface SettingRowProps {
  field: SettingField;
  value: unknown;
  inherited: EffectiveSetting;
  level: string;
  problem: string | undefined;
  onChange: ((value: unknown) => void) | undefined;
}

function SettingRow({ field, value, inherited, level, problem, onChange }: SettingRowProps) {
  const [refills, setRefills] = useState(0);
  const refill = (changed: unknown) => {
    onChange?.(changed);
    setRefills(refills + 1);
  };
  const isNone = (each: unknown) => JSON.stringify(each) === JSON.stringify(field.none);
  const offersNone = field.none !== undefined && (isNone(value) || !isNone(inherited.value));
  return (
    <div className="setting-row">
      <div>
        <strong title={field.key}>{field.label}</strong>
        <small className="muted">{field.description}</small>
      </div>
      <div className="setting-value">
        {onChange ? (
          <SettingInput
            key={refills}
            field={field}
            value={value}
            inherited={value !== undefined && isNone(value) ? value : inherited.value}
            isInvalid={problem !== undefined}
            onChange={onChange}
          />
        ) : (
          <bdi>{formatSetting(field, value === undefined ? inherited.value : value)}</bdi>
        )}
        {onChange && offersNone && (
          <label className="row">
            <input
              type="checkbox"
              checked={isNone(value)}
              onChange={({ target }) => refill(target.checked ? field.none : undefined)}
            />
            {formatSetting(field, field.none)}
          </label>
        )}
        {problem && (
          <small className="problem" role="alert">
            {Number.isNaN(value) ? 'This must be a number.' : problem}
          </small>
        )}
      </div>
      <div className="setting-source">
        {value !== undefined ? (
          <Badge tone="info">{level}</Badge>
        ) : inherited.profile ? (
          <Badge>from {inherited.profile}</Badge>
        ) : (
          <small className="muted">default</small>
        )}
        {onChange && value !== undefined && (
          <button
            type="button"
            className="icon-button"
            aria-label={`Reset ${field.title}`}
            title={`Back to ${formatSetting(field, inherited.value)}`}
            onClick={() => refill(undefined)}
          >
            <Undo2 size={14} />
          </button>
        )}
      </div>
    </div>
  );
}
