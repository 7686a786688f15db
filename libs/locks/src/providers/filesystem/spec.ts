import { pathSchema } from '@laketender/common/text-schemas';
import { z } from 'zod';

/** `path` is the writers' `hoodie.write.lock.filesystem.path`: the folder that holds the file `lock`. */
export const schema = z.strictObject({ provider: z.literal('filesystem'), path: pathSchema.optional() });
export type FilesystemLockSpec = z.infer<typeof schema>;

export const LOCK_FILE_NAME = 'lock';
/** The folder of the lock file, relative to the table, for a writer that names none. */
export const HUDI_FOLDER = '.hoodie';
/** The folder of the lock file for a Flink job or an SQL procedure that names no lock provider. */
export const FLINK_FOLDER = '.hoodie/.aux';
export const HUDI_LOCK = `${HUDI_FOLDER}/${LOCK_FILE_NAME}`;
export const FLINK_LOCK = `${FLINK_FOLDER}/${LOCK_FILE_NAME}`;
