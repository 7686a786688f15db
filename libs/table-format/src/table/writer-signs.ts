import type { HudiTable } from './hudi-table.ts';

// What storage gives away of the writers, whose settings are not in the table's properties.

/** A simple bucket index puts the bucket's number where a random id would begin. */
const BUCKET_FILE_ID = /^0000\d{4}-/;

/** One random id in half a million looks like a bucket's, so most of them must. */
export async function hasBuckets({ storage }: HudiTable, groups: { fileId: string }[]): Promise<boolean> {
  return (
    groups.filter(({ fileId }) => BUCKET_FILE_ID.test(fileId)).length * 2 > groups.length ||
    (await storage.listNames('.hoodie/.bucket_index/consistent_hashing_metadata')).length > 0
  );
}

export async function hasFlinkFiles({ storage }: HudiTable): Promise<boolean> {
  return (await storage.listNames('.hoodie/.aux')).some((name) => /^(view_storage_conf|ckp_meta)/.test(name));
}
