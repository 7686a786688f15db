export { decide, type Verdict } from './decide.ts';
export { findingsOf, healthOf } from './findings.ts';
export { whyNoJobs } from './holds.ts';
export { BUILT_IN_PROFILES, DEFAULTS } from './profiles/built-in.ts';
export * from './profiles/resolve.ts';
export type { PastJob, Situation } from './situation.ts';
export { checkSettings } from './onboarding/check-settings.ts';
export { parseSettings } from './onboarding/parse-settings.ts';
export { writerSettingsFor } from './onboarding/writer-settings.ts';
