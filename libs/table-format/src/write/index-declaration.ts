import { parsing, RefusedError, UnsupportedError } from '@laketender/common/errors';
import { joinPath, OWN_FOLDER } from '@laketender/storage/storage';
import { listProperty, readIfPresent } from '../properties/table-config.ts';
import type { HudiTable } from '../table/hudi-table.ts';

/**
 * How writers find the file group of a key. Hudi keeps this in the writers' settings, and not in the table.
 */
export interface IndexDeclaration {
  /** A value of `hoodie.index.type`. */
  index?: string | undefined;
  buckets?: number | undefined;
  /** The fields that decide a key's bucket. By default, all the key's fields. */
  bucketFields?: string[] | undefined;
}

export interface WriteIndex extends IndexDeclaration {
  index: string;
  lookup: 'files' | 'bucket' | 'record-index';
  /** Whether a key is unique in the table, and not only in its partition. */
  isGlobal: boolean;
}

/** The file that stores the index declaration. Only a table that Laketender created has it. */
export const INDEX_DECLARATION = joinPath(OWN_FOLDER, 'index.json');

const INDEXES = new Map<string, Pick<WriteIndex, 'lookup' | 'isGlobal'>>([
  ['BLOOM', { lookup: 'files', isGlobal: false }],
  ['SIMPLE', { lookup: 'files', isGlobal: false }],
  ['GLOBAL_BLOOM', { lookup: 'files', isGlobal: true }],
  ['GLOBAL_SIMPLE', { lookup: 'files', isGlobal: true }],
  ['BUCKET', { lookup: 'bucket', isGlobal: false }],
  ['RECORD_INDEX', { lookup: 'record-index', isGlobal: true }],
  ['GLOBAL_RECORD_LEVEL_INDEX', { lookup: 'record-index', isGlobal: true }],
]);

export function writeIndexOf({ index: given = '', buckets, bucketFields }: IndexDeclaration): WriteIndex {
  const index = given.toUpperCase().replaceAll('-', '_');
  const kind = INDEXES.get(index);
  if (!kind) {
    throw new UnsupportedError(
      `Writing with the index ${given} is not supported (supported: ${[...INDEXES.keys()].join(', ')}).`,
    );
  }
  if (kind.lookup !== 'bucket' && (buckets ?? bucketFields) !== undefined)
    throw new RefusedError(`Buckets go with the index BUCKET, and not with ${index}.`);
  return { index, buckets, bucketFields, ...kind };
}

/**
 * Returns the index that the operator declares now, or else the one that was declared when the table was
 * created. There is no default.
 */
export async function declaredIndexOf(table: HudiTable, given: IndexDeclaration): Promise<WriteIndex> {
  const stored = await storedDeclarationOf(table);
  const index = given.index ?? stored?.index;
  if (index === undefined) {
    throw new RefusedError(
      `${table.storage.location}: a table does not say by which index its writers find keys, and a wrong one doubles ` +
        "them. Declare their hoodie.index.type. Spark's default is SIMPLE.",
    );
  }
  const declared = writeIndexOf({ ...given, index });
  const known = stored && writeIndexOf(stored);
  if (!known) return declared;
  const isSame =
    (known.lookup === 'bucket') === (declared.lookup === 'bucket') &&
    (known.isGlobal === declared.isGlobal || table.config.partitionFields.length === 0) &&
    (given.buckets ?? known.buckets) === (known.buckets ?? given.buckets);
  if (!isSame) {
    const buckets = known.buckets === undefined ? '' : ` with ${known.buckets} buckets`;
    throw new RefusedError(
      `${table.storage.location} was created for the index ${known.index}${buckets}, and not for the one declared.`,
    );
  }
  return {
    ...declared,
    buckets: given.buckets ?? known.buckets,
    bucketFields: given.bucketFields ?? known.bucketFields,
  };
}

export async function storedDeclarationOf({
  storage,
  config: { properties },
}: HudiTable): Promise<IndexDeclaration | null> {
  const bytes = await readIfPresent(storage, INDEX_DECLARATION);
  if (bytes)
    return parsing(
      storage.describe(INDEX_DECLARATION),
      'its JSON',
      () => JSON.parse(bytes.toString()) as IndexDeclaration,
    );
  const index = properties.get('hoodie.index.type');
  if (index?.toUpperCase() !== 'BUCKET') return index ? { index } : null;
  const fields = listProperty(properties, 'hoodie.bucket.index.hash.field');
  const buckets = Number(properties.get('hoodie.bucket.index.num.buckets')) || undefined;
  return { index, buckets, bucketFields: fields.length > 0 ? fields : undefined };
}
