import type { Check } from '../violation.ts';

export const deletedFilesKept: Check = {
  rule: 'deleted-files-kept',
  isQuick: false,
  isSteady: true,
  async run({ storage }) {
    if (!(await storage.keepsDeletedFiles?.())) return [];
    return [
      {
        subject: 'bucket',
        severity: 'information',
        summary: 'Cleaning frees no space, since the bucket keeps deleted files.',
        evidence: `The bucket of ${storage.location} has versioning, and no lifecycle rule expires the old versions there.`,
        cause: 'In a versioned bucket, a delete only hides a file.',
        remedy:
          'Add a lifecycle rule that expires noncurrent versions, and expired delete markers, below this prefix.',
      },
    ];
  },
};
