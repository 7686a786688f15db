import type { ReactNode } from 'react';
import { signIn } from './api/token.ts';
import { Notice } from './components/feedback.tsx';
import { Field, textOf } from './components/field.tsx';
import logo from './logo.svg';

export function SignInPage({ rejected }: { rejected: boolean }): ReactNode {
  return (
    <main className="sign-in">
      <title>Sign in · Laketender</title>
      <form className="card form" action={(form) => signIn(textOf(form, 'token') ?? '')}>
        <img src={logo} alt="" width={40} height={40} />
        <h1>Sign in to Laketender</h1>
        <p className="muted">
          Open the link that the server printed when it started, or paste a token. A generated admin token is
          kept in the data folder, in <code>admin-token</code>.
        </p>
        {rejected && <Notice tone="bad">That token is unknown, or has been revoked.</Notice>}
        <Field label="Token">
          <input name="token" type="password" required autoFocus autoComplete="off" />
        </Field>
        <button className="button primary">Sign in</button>
      </form>
    </main>
  );
}
