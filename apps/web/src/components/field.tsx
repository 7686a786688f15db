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

/** What was typed with commas in between. */
export function listOf(form: FormData, name: string): string[] | undefined {
  return textOf(form, name)
    ?.split(/\s*[,\n]\s*/)
    .filter(Boolean);
}

/** What was typed in a field, or undefined if it was left blank. */
export function textOf(form: FormData, name: string): string | undefined {
  const value = form.get(name);
  return (typeof value === 'string' && value.trim()) || undefined;
}

export function jsonOf(form: FormData, name: string, label: string): object | undefined {
  const text = textOf(form, name);
  try {
    return text === undefined ? undefined : (JSON.parse(text) as object);
  } catch (cause) {
    throw new Error(`${label} must be JSON: ${(cause as Error).message}`, { cause });
  }
}
