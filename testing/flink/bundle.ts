import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { findProgram } from '../service/servers.ts';
import { CACHE } from '../sources/java-server.ts';

/** The Flink release that each Hudi release runs on. */
export const FLINK_OF = { '0.15.0': '1.18.1', '1.0.2': '1.20.3', '1.2.0': '1.20.3' };
export type HudiRelease = keyof typeof FLINK_OF;

export function bundleNameOf(release: HudiRelease): string {
  return `hudi-flink${FLINK_OF[release].replace(/\.\d+$/, '')}-bundle`;
}

/**
 * Hudi's Flink bundle, or null if it cannot be had. `HUDI_FLINK_BUNDLE` lists jars under their published names, or
 * folders that hold them, as `PATH` does. Maven Central is asked only where that variable is not set.
 */
export function findFlinkBundle(release: HudiRelease): string | null {
  const file = `${bundleNameOf(release)}-${release}.jar`;
  const given = process.env.HUDI_FLINK_BUNDLE;
  if (!given) return fetchBundle(release, file);
  const places = given.split(delimiter);
  const missing = places.find((place) => !existsSync(place));
  if (missing !== undefined) throw new Error(`HUDI_FLINK_BUNDLE names ${missing}, which does not exist.`);
  const candidates = places.map((place) => (basename(place) === file ? place : join(place, file)));
  return candidates.find((path) => existsSync(path)) ?? null;
}

const unavailable = new Set<HudiRelease>();

function fetchBundle(release: HudiRelease, file: string): string | null {
  const folder = join(CACHE, 'jars');
  const jar = join(folder, file);
  if (existsSync(jar)) return jar;
  if (unavailable.has(release)) return null;
  mkdirSync(folder, { recursive: true });
  // An interrupted download must not pass for the jar.
  const draft = mkdtempSync(join(folder, 'draft-'));
  const artifact = `-Dartifact=org.apache.hudi:${bundleNameOf(release)}:${release}`;
  const goal = ['dependency:copy', artifact, `-DoutputDirectory=${draft}`];
  const { status } = spawnSync(findProgram('mvn'), ['--batch-mode', '--quiet', ...goal], { cwd: draft });
  if (status === 0) renameSync(join(draft, file), jar);
  else unavailable.add(release);
  rmSync(draft, { recursive: true });
  return status === 0 ? jar : null;
}
