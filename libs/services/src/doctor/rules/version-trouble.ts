import { RefusedError } from '@laketender/common/errors';
import { TABLE_VERSIONS } from '@laketender/contracts/table-features';
import { joinPath } from '@laketender/storage/storage';
import { METADATA_FOLDER } from '@laketender/table-format/metadata-table/metadata-table';
import { parseJavaProperties } from '@laketender/table-format/properties/java-properties';
import { PROPERTIES, readIfPresent } from '@laketender/table-format/properties/table-config';
import { instantsOf } from '@laketender/table-format/timeline/instant';
import type { DiagnosticContext } from '../diagnostic-context.ts';
import { faultIn } from '../run-checks.ts';
import { ALL_WORK, type Check, type Violation } from '../violation.ts';

const SUPPORTED = `${TABLE_VERSIONS.slice(0, -1).join(', ')} or ${TABLE_VERSIONS.at(-1)}`;
const FINISH_UPGRADE =
  'Stop all services, and finish the upgrade with Hudi itself: readers first, then one writer.';

export const versionTrouble: Check = {
  rule: 'version-trouble',
  isQuick: true,
  async run(context) {
    const refusal = await faultIn(RefusedError, context.table);
    if (!refusal) return [...(await ofMetadataTable(context)), ...(await ofTimelines(context))];
    return [
      {
        subject: PROPERTIES,
        severity: 'critical',
        summary: "The table's version or format is not supported.",
        evidence: refusal.message,
        cause:
          'It was written by a release of Hudi before 0.12, by a pre-release, or by one that is newer than Laketender.',
        remedy: `Laketender does nothing to it. Bring it to table version ${SUPPORTED} with Hudi itself, readers first.`,
      },
    ];
  },
};

async function ofMetadataTable(context: DiagnosticContext): Promise<Violation[]> {
  const { config, storage } = await context.table();
  const path = joinPath(METADATA_FOLDER, PROPERTIES);
  const bytes = config.metadataPartitions.length > 0 ? await readIfPresent(storage, path) : null;
  const version = bytes && parseJavaProperties(bytes).get('hoodie.table.version')?.trim();
  if (!version || Number(version) === config.version) return [];
  return [
    {
      subject: path,
      severity: 'critical',
      summary: 'The table and its metadata table are at different versions.',
      evidence: `The table is at version ${config.version}, and its metadata table at ${version}.`,
      cause: 'An upgrade died halfway, or a newer Hudi ran a service without hoodie.write.table.version.',
      remedy: FINISH_UPGRADE,
    },
  ];
}

async function ofTimelines(context: DiagnosticContext): Promise<Violation[]> {
  const { config, storage, timeline } = await context.table();
  const other = timeline.layout.folder === '.hoodie' ? '.hoodie/timeline' : '.hoodie';
  const misplaced = instantsOf(await storage.listNames(other));
  if (misplaced.length === 0) return [];
  return [
    {
      subject: other,
      severity: 'critical',
      summary: 'The table has instants in the timeline folder of another version.',
      evidence:
        `Version ${config.version} keeps them in ${timeline.layout.folder}, but ${other} has ` +
        `${misplaced.length}, such as the ${misplaced[0]?.action} ${misplaced[0]?.time}.`,
      cause:
        'An upgrade or a downgrade died halfway, or an old writer went on writing after it. Readers miss those instants.',
      holds: ALL_WORK,
      remedy: FINISH_UPGRADE,
    },
  ];
}
