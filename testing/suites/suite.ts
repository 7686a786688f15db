import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.ts';

/** A suite that `npm test` leaves out, because it needs more than Node or takes minutes. */
export function suite(include: string[], env: Record<string, string> = {}) {
  return defineConfig({ test: { ...base.test, include, env: { ...base.test?.env, ...env } } });
}
