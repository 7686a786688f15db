import { INDEX_TYPES, type WriterEngine, type WriterJob } from '@laketender/contracts/writer-profile';
import type { Writer, WriterEvidence } from '@laketender/contracts/writers';
import type { ReactNode } from 'react';
import { Field } from '../components/field.tsx';

export const ENGINE_TITLES: Record<WriterEngine, string> = {
  spark: 'Spark batch jobs',
  'spark-streaming': 'Spark streaming',
  streamer: 'Hudi Streamer',
  flink: 'Flink',
};

export const JOB_TITLES: Record<WriterJob, string> = {
  upsert: 'Upserts',
  append: 'Only appends',
  changelog: 'Changelog',
};

const EVIDENCE: Record<WriterEvidence, string> = {
  heartbeat: 'a write with a heartbeat was seen',
  check: "a check of the writer's settings has passed",
  created: 'Laketender created the table',
  'served-before': 'Laketender has run them on this table before',
};

const INDEX_TITLES = Object.fromEntries(INDEX_TYPES.map((type) => [type, type]));
const MODE_TITLES = { false: 'Single writer or optimistic', true: 'Non-blocking' };

interface WriterFieldsProps {
  writer: Writer;
  evidence?: WriterEvidence | null;
  onChange: (writer: Writer) => void;
}

/** The fields in which an operator declares facts about a table's writers that storage does not show. */
export function WriterFields({ writer, evidence, onChange }: WriterFieldsProps): ReactNode {
  const change = (part: Writer) => onChange({ ...writer, ...part });
  const text = (name: 'release' | 'timezone', placeholder: string) => (
    <input
      defaultValue={writer[name]}
      placeholder={placeholder}
      onChange={({ target }) => change({ [name]: target.value.trim() || undefined })}
    />
  );
  return (
    <>
      <div className="field-pair">
        <Field label="Writers' engine">
          <Choice value={writer.engine} titles={ENGINE_TITLES} onChange={(engine) => change({ engine })} />
        </Field>
        <Field label="Writers' Hudi release">{text('release', 'Such as 1.0.2')}</Field>
        <Field label="Kind of job">
          <Choice
            value={writer.job}
            titles={JOB_TITLES}
            onChange={(job) => change({ job: job as WriterJob | undefined })}
          />
        </Field>
        <Field label="Concurrency control">
          <Choice
            value={writer.nonBlocking?.toString()}
            titles={MODE_TITLES}
            onChange={(mode) => change({ nonBlocking: mode === undefined ? undefined : mode === 'true' })}
          />
        </Field>
        <Field label="Writers' index" hint="Their hoodie.index.type.">
          <Choice value={writer.index} titles={INDEX_TITLES} onChange={(index) => change({ index })} />
        </Field>
        <Field label="Writers' time zone" hint="Such as UTC or Europe/Paris.">
          {text('timezone', 'Inferred')}
        </Field>
      </div>
      <div>
        <label>
          <input
            type="checkbox"
            checked={writer.confirmed ?? false}
            onChange={({ target }) => change({ confirmed: target.checked || undefined })}
          />{' '}
          Every writer has Laketender's settings
        </label>
        <p className="muted">
          <small>
            {evidence
              ? `Table services already run, since ${EVIDENCE[evidence]}.`
              : 'Until this is ticked, table services wait for a write with a heartbeat, or for a check of the settings that passes.'}
          </small>
        </p>
      </div>
    </>
  );
}

interface ChoiceProps {
  value: string | undefined;
  titles: Record<string, string>;
  onChange: (value: string | undefined) => void;
}

/** A stored value that is not among the choices is shown as it is, so that saving keeps it. */
function Choice({ value = '', titles, onChange }: ChoiceProps) {
  const choices = { '': 'Inferred', ...titles };
  return (
    <select value={value} onChange={({ target }) => onChange(target.value || undefined)}>
      {Object.entries({ ...choices, ...(!Object.hasOwn(choices, value) && { [value]: value }) }).map(
        ([each, title]) => (
          <option key={each} value={each}>
            {title}
          </option>
        ),
      )}
    </select>
  );
}
