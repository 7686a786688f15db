import type { Storage } from '@laketender/storage/storage';
import { parseJavaProperties } from '@laketender/table-format/properties/java-properties';
import {
  BACKUP_PROPERTIES,
  faultOfProperties,
  PROPERTIES,
  readIfPresent,
} from '@laketender/table-format/properties/table-config';
import type { DiagnosticContext } from '../diagnostic-context.ts';
import type { Check, Violation } from '../violation.ts';

export const badProperties: Check = {
  rule: 'bad-properties',
  isQuick: true,
  async run(context) {
    const { storage, input } = context;
    const bytes = await readIfPresent(storage, PROPERTIES);
    const fault = faultOf(bytes);
    if (fault === null) return [];
    const backup = await readIfPresent(storage, BACKUP_PROPERTIES);
    // Hudi changes the file by making a backup, deleting the file and writing it anew.
    const isChanging =
      backup !== null && (await context.ageOf(BACKUP_PROPERTIES)) < (input.propertiesGraceMs ?? -Infinity);
    if (isChanging) return [];
    return [
      {
        subject: PROPERTIES,
        severity: 'critical',
        summary: "The table's properties are missing or damaged.",
        evidence: `${PROPERTIES}: ${fault}. Its backup: ${faultOf(backup) ?? 'it is valid'}.`,
        cause: backup
          ? 'A writer died while it changed the properties.'
          : 'The file was deleted or edited, or a writer died as it created the table. On S3, an expiry rule of the bucket can delete it, since it is rarely rewritten.',
        ...remedyFor(context, backup),
      },
    ];
  },
};

/**
 * Returns the bytes of `hoodie.properties` if they are valid and so fit for a later restore, or else null.
 */
export async function soundPropertiesOf(storage: Storage): Promise<Buffer | null> {
  const bytes = await readIfPresent(storage, PROPERTIES);
  return faultOf(bytes) === null ? bytes : null;
}

function remedyFor({ input }: DiagnosticContext, backup: Buffer | null): Pick<Violation, 'remedy' | 'fix'> {
  if (faultOf(backup) === null)
    return { remedy: 'Restore the backup.', fix: { kind: 'restore-properties', from: 'backup' } };
  const saved = input.savedProperties === undefined ? null : Buffer.from(input.savedProperties, 'latin1');
  if (faultOf(saved) === null) {
    return {
      remedy: 'Restore the saved copy, unless the table was upgraded or had an index added or dropped since.',
      fix: { kind: 'restore-properties', from: 'saved copy' },
    };
  }
  const unfit = saved ? ` The saved copy cannot serve: ${faultOf(saved)}.` : '';
  return {
    remedy: `Find a copy, such as an older version in the bucket, and give it as --properties. Its content cannot be guessed.${unfit}`,
  };
}

function faultOf(bytes: Buffer | null): string | null {
  if (bytes === null) return 'it is missing';
  if (bytes.length === 0) return 'it is empty';
  const properties = parseJavaProperties(bytes);
  return (
    faultOfProperties(properties) ??
    (properties.get('hoodie.table.type') ? null : 'it lacks hoodie.table.type')
  );
}
