import { line, useOneOf } from '@laketender/common/text-schemas';
import { z } from 'zod';
import { declarationOf, SERVICE_NAMES, type Declarations, type Service } from './services/declarations.ts';
import type { Setting, ValuesOf, ValueType } from './services/setting.ts';

export const serviceSchema = z.enum(SERVICE_NAMES);

const dryRun = z.boolean().default(false).describe('Write nothing, and give the plans in `preview`.');

// Spark's master, jars and settings can run code, so only the worker sets them. No request has
// a field for them.
const ENGINE_FIELDS = {
  either: { dryRun, engine: z.enum(['auto', 'native', 'spark']).default('auto') },
  native: {
    dryRun,
    engine: z
      .enum(['auto', 'native'], 'only the native engine runs this service: use "auto" or "native"')
      .default('auto'),
  },
  both: {
    dryRun: z.literal(false, 'a trial never writes to the table, so it has no dry run').default(false),
    engine: z.literal('auto', 'a trial runs both engines').default('auto'),
  },
};

type EngineFieldsOf<S extends Service> = z.ZodObject<(typeof ENGINE_FIELDS)[Declarations[S]['engines']]>;
type BodySettingsOf<S extends Service, All = Declarations[S]['settings']> = {
  [Name in keyof All as All[Name] extends { isLocal: true } ? never : Name]: All[Name];
};
type Merged<Parts> = { [Name in keyof Parts]: Parts[Name] };

/** A request as the API has read it, with its defaults filled in. */
export type NewJob = {
  [S in Service]: Merged<
    { service: S } & z.output<EngineFieldsOf<S>> &
      ValuesOf<BodySettingsOf<S>, { required: true } | { default: unknown }>
  >;
}[Service];
export type NewJobBody = {
  [S in Service]: Merged<{ service: S } & z.input<EngineFieldsOf<S>> & ValuesOf<BodySettingsOf<S>>>;
}[Service];

// The schema and the types above are built from the same declarations, which zod's inference cannot follow.
export const newJobSchema = z.discriminatedUnion(
  'service',
  SERVICE_NAMES.map(requestSchemaOf) as [z.ZodObject, ...z.ZodObject[]],
  { error: (issue) => (issue.code === 'invalid_union' ? useOneOf(SERVICE_NAMES) : undefined) },
) as z.ZodType as z.ZodType<NewJob, NewJobBody>;

function requestSchemaOf(service: Service): z.ZodObject {
  const { engines, settings, rules = [] } = declarationOf(service);
  const shape: Record<string, z.ZodType> = { service: z.literal(service), ...ENGINE_FIELDS[engines] };
  for (const [name, setting] of Object.entries(settings))
    if (!setting.isLocal) shape[name] = fieldSchemaOf(setting);
  return rules.reduce(
    (schema, rule) =>
      schema.refine((request) => rule.isMet(request), {
        path: rule.field ? [rule.field] : [],
        error: rule.error,
      }),
    z.strictObject(shape),
  );
}

function fieldSchemaOf(setting: Setting): z.ZodType {
  const value = valueSchemaOf(setting);
  const omissible = setting.default === undefined ? value.optional() : value.default(setting.default);
  const field = setting.required ? value : omissible;
  return setting.description === undefined ? field : field.describe(setting.description);
}

function valueSchemaOf(type: ValueType): z.ZodType {
  switch (type.kind) {
    case 'count':
    case 'size':
      return z.int().min(type.min);
    case 'amount':
      return z.number().min(0).max(type.max);
    case 'days':
      return z.number().positive().max(type.max);
    case 'text':
      return line(type.maxLength);
    case 'instant':
    case 'savepoint':
      return z.string().regex(/^\d{14,20}$/, 'must be an instant time, such as "20240131120000000"');
    case 'columns':
      return z
        .array(line(1024))
        .min(1)
        .max(64)
        .refine((columns) => new Set(columns).size === columns.length, 'must name each column once');
    case 'partitions':
      return z.array(line(2048, 0)).min(1).max(10_000);
    case 'switch':
      return z.boolean();
    case 'choice':
      return z.enum(Object.keys(type.options));
  }
}
