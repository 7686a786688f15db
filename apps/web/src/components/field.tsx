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

/** What was typed in a field, or undefined if it was left blank. */
export function textOf(form: FormData, name: string): string | undefined {
  const value = form.get(name);
  return (typeof value === 'string' && value.trim()) || undefined;
}
