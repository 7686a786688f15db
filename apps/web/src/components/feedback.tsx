import { CircleAlert, CircleCheck, Info, LoaderCircle } from 'lucide-react';
import type { ReactNode } from 'react';

export type Tone = 'neutral' | 'info' | 'good' | 'warn' | 'bad';

const ICONS = { neutral: Info, info: Info, good: CircleCheck, warn: CircleAlert, bad: CircleAlert };

export function Badge({
  tone = 'neutral',
  title,
  children,
}: {
  tone?: Tone;
  title?: string;
  children: ReactNode;
}): ReactNode {
  return (
    <span className={`badge ${tone}`} title={title}>
      {children}
    </span>
  );
}

export function Notice({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  const Icon = ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      <Icon size={16} />
      <div>{children}</div>
    </div>
  );
}

export function Failure({ error }: { error: Error | null }): ReactNode {
  return error && <Notice tone="bad">{error.message}</Notice>;
}

export function Spinner(): ReactNode {
  return <LoaderCircle size={14} className="spinner" />;
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="card empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

interface LoadedProps<T> {
  query: { data: T | undefined; error: Error | null };
  children: (data: T) => ReactNode;
}

/** Shows a query's data. If a refresh fails, the old data stays visible below the error. */
export function Loaded<T>({ query: { data, error }, children }: LoadedProps<T>): ReactNode {
  if (data === undefined && !error) {
    return (
      <p className="loading" role="status">
        <Spinner /> Loading
      </p>
    );
  }
  return (
    <>
      <Failure error={error} />
      {data !== undefined && children(data)}
    </>
  );
}
