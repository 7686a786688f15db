import type { NewJob } from '@laketender/contracts/job-requests';
import { declarationOf } from '@laketender/contracts/services/declarations';
import { formatBytes } from '../format.ts';

/** Describes each setting that is not at its default, such as "Commits to keep: 3". Leaves out the engine. */
export function describeSettings(request: NewJob): string[] {
  const values: Record<string, string | number | boolean | string[] | undefined> = request;
  return Object.entries(declarationOf(request.service).settings).flatMap(([name, setting]) => {
    const { field, kind, required } = setting;
    const value = values[name];
    const options = setting.kind === 'choice' ? setting.options : {};
    const isDefault =
      value === undefined || value === false || (!required && value === Object.keys(options)[0]);
    if (!field || isDefault) return [];
    if (value === true) return field.label;
    const text = Array.isArray(value) ? value.join(', ') : (options[value] ?? value);
    return `${field.label}: ${kind === 'size' ? formatBytes(Number(value)) : text}`;
  });
}
