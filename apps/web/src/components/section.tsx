import type { ReactNode } from 'react';

export function Section({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ReactNode;
  children: ReactNode;
}): ReactNode {
  return (
    <section className="section">
      <div className="row spread">
        <h2>{title}</h2>
        {aside && <div className="row">{aside}</div>}
      </div>
      {children}
    </section>
  );
}
