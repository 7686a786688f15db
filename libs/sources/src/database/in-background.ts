/** Gives a function that says whether the work has ended, and raises its failure. */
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
