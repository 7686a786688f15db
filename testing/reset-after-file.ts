// Test files share a process, so that the engine is loaded once. This undoes what a file has changed in that process.
import { afterAll, vi } from 'vitest';

afterAll(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});
