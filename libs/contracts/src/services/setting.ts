// The vocabulary of declarations.ts. It is plain data without zod, so that the command line starts quickly.

/** The values that a setting accepts. */
export type ValueType =
  /** A whole number, or a size in bytes. */
  | { kind: 'count' | 'size'; min: number }
  /** An `amount` is any number from zero on, though its flag takes whole numbers. `days` is above zero. */
  | { kind: 'amount' | 'days'; max: number }
  | { kind: 'text'; maxLength: number }
  /** A `savepoint` is an instant time too, which the form offers from a list. */
  | { kind: 'instant' | 'savepoint' | 'columns' | 'partitions' | 'switch' }
  /** `options` gives each value its label in the form, which begins with the first. */
  | { kind: 'choice'; options: Record<string, string> };

/** One setting of a service, under the name that it has in the REST body and in the service's options. */
export type Setting = ValueType & {
  required?: true;
  /** The value that the API fills in. Other defaults are applied by the service. */
  default?: string | boolean;
  /** The field's description in the OpenAPI document. */
  description?: string;
  /** Keeps the setting out of the REST body. */
  isLocal?: true;
  /** Why only an admin may turn this switch on. */
  adminOnly?: string;
  /** In a trial, the only tried service that has this setting. */
  onlyOf?: 'compaction' | 'clustering';
  /** Without a flag, the command line does not have the setting. */
  flag?: Flag;
  /** Without a field, the dashboard's form does not have the setting. */
  field?: FormField;
};

export interface Flag {
  /** An option such as `--max-size <size>`, or an argument such as `[instant]`. */
  usage: string;
  help: string;
  default?: string;
  /** Set if the flag accepts other values than the REST field. */
  accepts?: ValueType;
  /** The settings whose flags cannot be given with this one. */
  conflicts?: readonly string[];
}

export interface FormField {
  label: string;
  /** Describes what applies if the field is left blank. */
  placeholder?: string;
  hint?: string;
}

/** A condition on several settings together. */
export interface SettingsRule {
  isMet(settings: Record<string, unknown>): boolean;
  /** The field that the API's error names, and the error itself. */
  field?: string;
  error: string;
  /** The command line's error. Without one, the command line does not apply the rule. */
  flagError?: string;
}

export interface ServiceDeclaration {
  /** Which engines can run the service. A trial runs `both` at once. */
  engines: 'native' | 'either' | 'both';
  /** Set if the service rewrites data files, so that `auto` chooses by size, and Spark's files are verified. */
  rewrites?: true;
  /** Why only an admin may ask for the service. */
  adminOnly?: string;
  /** Why a job had nothing to do, if the run gives no reason of its own. */
  whyIdle?: string;
  settings: Record<string, Setting>;
  rules?: readonly SettingsRule[];
}

interface Values {
  count: number;
  size: number;
  amount: number;
  days: number;
  text: string;
  instant: string;
  savepoint: string;
  columns: string[];
  partitions: string[];
  switch: boolean;
}

type ValueOf<S> = S extends { options: infer Options }
  ? keyof Options
  : S extends { kind: keyof Values }
    ? Values[S['kind']]
    : never;

/** The values of a set of settings. Only the settings that match `Given` are sure to have one. */
export type ValuesOf<Settings, Given = { required: true }> = {
  -readonly [Name in keyof Settings as Settings[Name] extends Given ? Name : never]: ValueOf<Settings[Name]>;
} & {
  -readonly [Name in keyof Settings as Settings[Name] extends Given ? never : Name]?:
    ValueOf<Settings[Name]> | undefined;
};
