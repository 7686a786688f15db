import type { DerivedKind } from '@laketender/contracts/derived';
import { derivationCalled, isUuid } from '../sql/keys.ts';
import { derivationsOf, tablesOf } from '../sql/visibility.ts';
import { storable } from '../text/storable.ts';
import { Repository } from './repository.ts';

export type OwnedResource = 'table' | 'job' | 'ingestion' | DerivedKind | 'snapshot' | 'schedule' | 'view';

/** Says whether a resource belongs to a caller's teams. */
export class OwnershipRepository extends Repository {
  /** Whether the resource with this id or name exists, and belongs to one of the teams. */
  async belongsTo(teams: string[], resource: OwnedResource, key: string): Promise<boolean> {
    return (await this.count(teams, resource, storable(key))) > 0;
  }

  private async count(teams: string[], resource: OwnedResource, key: string): Promise<number> {
    const { db } = this;
    const table = tablesOf(teams);
    switch (resource) {
      case 'table':
        return isUuid(key) ? db.table.count({ where: { id: key, ...table } }) : 0;
      case 'job':
        return isUuid(key) ? db.job.count({ where: { id: key, table } }) : 0;
      case 'ingestion':
        return isUuid(key) ? db.ingestion.count({ where: { id: key, table } }) : 0;
      case 'pipeline':
      case 'projection':
        return db.derivation.count({
          where: { ...derivationCalled(resource, key), ...derivationsOf(teams) },
        });
      case 'snapshot':
        return db.snapshot.count({ where: { name: key, table } });
      case 'schedule':
        return db.snapshotSchedule.count({ where: { name: key, table } });
      case 'view':
        return db.view.count({ where: { name: key, table } });
    }
  }
}
