/** Returns a function that says whether `work` has finished, and throws its error if it has failed. */
export function inBackground(work: Promise<void>): () => boolean {
  let outcome = (): boolean => false;
  work.then(
    () => (outcome = () => true),
    (error: unknown) =>
      (outcome = () => {
        throw error;
      }),
  );
  return () => outcome();
}
