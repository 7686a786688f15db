import { useSyncExternalStore } from 'react';

const KEY = 'laketender.token';

interface SignInState {
  token: string | null;
  /** Whether the last token was rejected. */
  rejected: boolean;
}

let state: SignInState = { token: localStorage.getItem(KEY), rejected: false };
const subscribers = new Set<() => void>();

// Signing in or out in one browser tab also signs the other tabs in or out.
addEventListener('storage', () => {
  const token = localStorage.getItem(KEY);
  if (token !== state.token) publish({ token, rejected: false });
});

export function currentToken(): string | null {
  return state.token;
}

export function useToken(): SignInState {
  return useSyncExternalStore(onTokenChange, () => state);
}

export function onTokenChange(subscriber: () => void): () => void {
  subscribers.add(subscriber);
  return () => subscribers.delete(subscriber);
}

export function signIn(token: string): void {
  // A token is sent in a header, so one with any character outside printable ASCII cannot be valid.
  if (!/^[ -~]+$/.test(token)) return signOut({ rejected: true });
  localStorage.setItem(KEY, token);
  publish({ token, rejected: false });
}

export function signOut({ rejected } = { rejected: false }): void {
  localStorage.removeItem(KEY);
  publish({ token: null, rejected });
}

/** Signs in from `/#token=…`, and takes the token out of the address bar. */
export function adoptTokenFromLink(): void {
  // `URLSearchParams` would decode "+" as a space, but in a token it is a literal plus sign.
  const token = new URLSearchParams(location.hash.slice(1).replaceAll('+', '%2B')).get('token');
  if (!token) return;
  history.replaceState(history.state, '', location.pathname + location.search);
  if (token !== state.token) signIn(token);
}

function publish(next: SignInState): void {
  state = next;
  subscribers.forEach((subscriber) => subscriber());
}
