/** A flag or variable that cannot be used. */
export class SettingError extends Error {
  readonly exitStatus = 2;
}
