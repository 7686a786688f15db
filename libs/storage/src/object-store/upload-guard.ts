/** Runs the rest of an upload that has been given its id. `complete` is the one step that readers can see. */
export type UploadGuard = (
  uploadId: string,
  sendParts: () => Promise<void>,
  complete: () => Promise<void>,
) => Promise<void>;

export const unguarded: UploadGuard = async (_, sendParts, complete) => {
  await sendParts();
  await complete();
};
