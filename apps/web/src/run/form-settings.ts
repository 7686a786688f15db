import type { NewJobBody } from '@laketender/contracts/job-requests';
import { declarationOf, type Service } from '@laketender/contracts/services/declarations';
import { MIB } from '@laketender/contracts/services/defaults';
import type { FormField, Setting } from '@laketender/contracts/services/setting';
import { textOf } from '../components/field.tsx';

/** A setting that the form shows. */
export type FormSetting = Setting & { name: string; field: FormField };

const ENGINE_SETTING: FormSetting = {
  name: 'engine',
  kind: 'choice',
  options: { auto: 'Auto: Spark only where needed', native: 'Native', spark: "Spark: Hudi's own code" },
  field: { label: 'Engine' },
};

/** Returns a service's settings, with the switches last. A trial offers only those of the service that it tries. */
export function settingsToOffer(service: Service, tried: string | undefined): FormSetting[] {
  const { engines, settings } = declarationOf(service);
  const triedService = tried === 'clustering' ? tried : 'compaction';
  const offered = Object.entries(settings).flatMap(([name, { field, ...setting }]) =>
    field && (setting.onlyOf ?? triedService) === triedService ? { ...setting, name, field } : [],
  );
  return [
    ...offered.filter(({ kind }) => kind !== 'switch'),
    ...(engines === 'either' ? [ENGINE_SETTING] : []),
    ...offered.filter(({ kind }) => kind === 'switch'),
  ];
}

/** Builds a job request from the form, without validating it: the server does that. */
export function requestOf(service: Service, form: FormData): NewJobBody {
  const values = settingsToOffer(service, textOf(form, 'of')).map(({ name, kind }) => {
    const text = textOf(form, name);
    return [name, text === undefined ? undefined : valueOf(kind, text)];
  });
  return { service, ...Object.fromEntries(values) } as NewJobBody;
}

/** A size is typed in MiB. Partitions are typed one to a line, since a path can contain a comma. */
function valueOf(kind: Setting['kind'], text: string): unknown {
  switch (kind) {
    case 'count':
    case 'amount':
    case 'days':
      return Number(text);
    case 'size':
      return Math.round(Number(text) * MIB);
    case 'columns':
    case 'partitions':
      return text
        .split(kind === 'columns' ? ',' : '\n')
        .map((item) => item.trim())
        .filter(Boolean);
    case 'switch':
      return true;
    case 'text':
    case 'instant':
    case 'savepoint':
    case 'choice':
      return text;
  }
}
