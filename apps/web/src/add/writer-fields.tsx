import type { Writer } from '@laketender/contracts';
import type { ReactNode } from 'react';
import { Field, textOf } from '../components/field.tsx';

/** What the operator knows of a table's writers, and storage does not show. */
export function WriterFields({ current }: { current?: Writer }): ReactNode {
  return (
    <div className="field-pair">
      <Field label="Writers' time zone" hint="Such as UTC or Europe/Paris.">
        <input name="timezone" defaultValue={current?.timezone} placeholder="Inferred" />
      </Field>
      <Field label="Writers' index" hint="Their hoodie.index.type, such as BLOOM.">
        <input name="index" defaultValue={current?.index} placeholder="Inferred" />
      </Field>
    </div>
  );
}

export function writerOf(form: FormData): Writer {
  return { timezone: textOf(form, 'timezone'), index: textOf(form, 'index') };
}
