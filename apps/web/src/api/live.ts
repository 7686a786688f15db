import type { Event } from '@laketender/contracts/events';
import { createParser } from 'eventsource-parser';
import { useEffect, useState } from 'react';
import { queryClient, type Key } from './core/cache.ts';
import { currentToken } from './core/token.ts';

const MIN_REFRESH_INTERVAL_MS = 1500;
const RECONNECT_AFTER_MS = 3000;

/** The routes that cover many tables. Any event may change their responses. */
const FLEET_WIDE = /^\/(overview|jobs|alerts|pools|upcoming)|^\/tables$/;
/**
 * The routes of one table that are served from the database alone. Routes that read storage are refetched
 * when the table's observation changes instead.
 */
const OF_A_TABLE = /^\/tables\/\{id\}($|\/(decisions|consumers|examination))/;

/**
 * Subscribes to the server's events and refetches the affected queries. Returns whether the stream is open.
 */
export function useLiveUpdates(): boolean {
  const [isLive, setLive] = useState(false);
  useEffect(() => {
    const touched = new Set<string>();
    const refreshing = setInterval(() => refresh(touched), MIN_REFRESH_INTERVAL_MS);
    let following = new AbortController();
    // A browser allows six connections to one host, so a background tab closes its stream.
    const followWhileVisible = () => {
      following.abort();
      following = new AbortController();
      if (!document.hidden) void follow(following.signal, setLive, ({ table }) => touched.add(table.id));
    };
    followWhileVisible();
    document.addEventListener('visibilitychange', followWhileVisible);
    return () => {
      document.removeEventListener('visibilitychange', followWhileVisible);
      following.abort();
      clearInterval(refreshing);
    };
  }, []);
  return isLive;
}

/**
 * Reads the event stream, and reconnects when it ends. Uses `fetch`, because `EventSource` cannot send a
 * token. Polling makes up for the events that are missed between two connections.
 */
async function follow(
  signal: AbortSignal,
  setLive: (isLive: boolean) => void,
  onEvent: (event: Event) => void,
) {
  while (!signal.aborted) {
    const showAsLost = () => signal.aborted || setLive(false);
    await readStream(signal, () => setLive(true), onEvent).then(showAsLost, showAsLost);
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_AFTER_MS));
  }
}

async function readStream(signal: AbortSignal, onOpen: () => void, onEvent: (event: Event) => void) {
  const headers = { accept: 'text/event-stream', authorization: `Bearer ${currentToken()}` };
  const { ok, body } = await fetch('/api/v1/events', { headers, signal });
  if (!ok || !body) return;
  onOpen();
  const parser = createParser({ onEvent: ({ data }) => onEvent(JSON.parse(data) as Event) });
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) parser.feed(chunk.value);
}

function refresh(touched: Set<string>): void {
  if (touched.size === 0) return;
  const ids = new Set(touched);
  touched.clear();
  const isTouched = ([route, params]: Key) =>
    FLEET_WIDE.test(route) || (OF_A_TABLE.test(route) && ids.has(params.path?.id ?? ''));
  void queryClient.invalidateQueries(
    { predicate: ({ queryKey }) => isTouched(queryKey as Key) },
    { cancelRefetch: false },
  );
}
