import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { signIn } from './api/core/token.ts';
import { goToProvider, useSignInMethods } from './api/sign-in.ts';
import { Failure, Notice } from './components/feedback.tsx';
import { Field, textOf } from './components/field.tsx';
import logo from './logo.svg';

export function SignInPage({ rejected, failure }: { rejected: boolean; failure: Error | null }): ReactNode {
  const hasProvider = useSignInMethods().data?.oidc;
  const leaving = useMutation({ mutationFn: goToProvider });
  return (
    <main className="sign-in">
      <title>Sign in · Laketender</title>
      <form className="card form" action={(form) => signIn(textOf(form, 'token') ?? '')}>
        <img src={logo} alt="" width={40} height={40} />
        <h1>Sign in to Laketender</h1>
        <Failure error={leaving.error ?? failure} />
        {hasProvider && (
          <button
            type="button"
            className="button primary"
            disabled={leaving.isPending}
            onClick={() => leaving.mutate()}
          >
            Continue with single sign-on
          </button>
        )}
        <p className="muted">
          Open the link that the server printed when it started, or paste a token. A generated admin token is
          kept in the data folder, in <code>admin-token</code>.
        </p>
        {rejected && <Notice tone="bad">That token is unknown, has expired, or has been revoked.</Notice>}
        <Field label="Token">
          <input name="token" type="password" required autoFocus autoComplete="off" />
        </Field>
        <button className={hasProvider ? 'button' : 'button primary'}>Sign in</button>
      </form>
    </main>
  );
}
