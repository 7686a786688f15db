import { LaketenderError } from '@laketender/common/errors';
import type { Hint, HintAnswer } from '@laketender/contracts/hints';
import { TableRoots } from '@laketender/security/table-roots';
import { locationsOfBasePath } from '@laketender/storage/location';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import { type Teams } from '../auth/teams.ts';

@Injectable()
export class HintsService {
  constructor(
    private readonly store: Store,
    private readonly roots: TableRoots,
  ) {}

  /**
   * Requests an immediate observation of the table. Writers share their settings among tables, so a hint
   * about an unregistered table is not an error.
   */
  async take({ basePath }: Hint, caller: Teams): Promise<HintAnswer> {
    const paths = await Promise.all(locationsOfBasePath(basePath).map((location) => this.placeOf(location)));
    const tables = await this.store.tablePaths.tablesAt(paths.flat(), caller.teams);
    if (tables.length > 0) await this.store.schedules.requestObservation(...tables.map(({ id }) => id));
    return { registered: tables.length > 0 };
  }

  /**
   * Returns the resolved path, or none if the location is refused, since no table can be registered there.
   */
  private async placeOf(location: string): Promise<string[]> {
    try {
      return [await this.roots.resolve(location)];
    } catch (error) {
      if (error instanceof LaketenderError) return [];
      throw error;
    }
  }
}
