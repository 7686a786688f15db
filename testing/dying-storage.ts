import { LocalStorage } from '@laketender/storage/local/local-storage';
import { intercepted } from './stand-in-service.ts';

/** A table's storage for a process that dies at the first change that `isPoint` picks: none takes effect from then on. */
export function dyingStorage(path, isPoint) {
  let isDead = false;
  return intercepted(new LocalStorage(path), (perform, description) => {
    isDead ||= isPoint(description);
    return isDead ? Promise.reject(new Error('killed')) : perform();
  });
}
