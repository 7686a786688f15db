// How an instant is known for one that Laketender ran, whoever planned it.

const EXECUTOR_KEY = 'laketender.executor';

/** The extra metadata of an instant that we complete ourselves. */
export function signed(extraMetadata: Record<string, string>): Record<string, string> {
  return { ...extraMetadata, [EXECUTOR_KEY]: 'native' };
}

export function isSigned(extraMetadata: Record<string, string>): boolean {
  return EXECUTOR_KEY in extraMetadata;
}
