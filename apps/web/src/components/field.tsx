import type { ReactNode } from 'react';

export function Field({
  label,
  hint,
  children,
}: {
  label: string;
  hint?: ReactNode;
  children: ReactNode;
}): ReactNode {
  return (
    <div className="field">
      <label>
        <span>{label}</span>
        {children}
      </label>
      {hint && <small>{hint}</small>}
    </div>
  );
}

export function numberOf(form: FormData, name: string): number | undefined {
  const text = textOf(form, name);
  return text === undefined ? undefined : Number(text);
}

/** Splits a field's text at commas and line breaks. Returns undefined if the field is blank. */
export function listOf(form: FormData, name: string): string[] | undefined {
  return textOf(form, name)
    ?.split(/\s*[,\n]\s*/)
    .filter(Boolean);
}

/** Returns a field's trimmed text, or undefined if the field is blank. */
export function textOf(form: FormData, name: string): string | undefined {
  const value = form.get(name);
  return (typeof value === 'string' && value.trim()) || undefined;
}

/** Returns a required field's trimmed text. If that is empty, the server reports the missing value. */
export function requiredTextOf(form: FormData, name: string): string {
  return textOf(form, name) ?? '';
}

/** The value of a `select` whose options are the members of `Option`. */
export function choiceOf<Option extends string | undefined>(form: FormData, name: string): Option {
  return textOf(form, name) as Option;
}

/** Parses a field's text as JSON. The shape is not checked here: the server validates it. */
export function jsonOf<Shape extends object>(form: FormData, name: string, label: string): Shape | undefined {
  const text = textOf(form, name);
  try {
    return text === undefined ? undefined : (JSON.parse(text) as Shape);
  } catch (cause) {
    throw new Error(`${label} must be JSON: ${(cause as Error).message}`, { cause });
  }
}
