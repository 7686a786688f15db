import type { Hint, HintAnswer } from '@laketender/contracts';
import { AT_ONCE, Store } from '@laketender/store';
import { LaketenderError, TableRoots } from '@laketender/table-format';
import { Injectable } from '@nestjs/common';
import { tablesOf, type Teams } from '../auth/teams.ts';

@Injectable()
export class HintsService {
  constructor(
    private readonly store: Store,
    private readonly roots: TableRoots,
  ) {}

  /** Writers share their settings among tables, so a hint at one that we do not know is no error. */
  async take({ basePath }: Hint, caller: Teams): Promise<HintAnswer> {
    const paths = await Promise.all(readingsOf(basePath).map((location) => this.placeOf(location)));
    const { count } = await this.store.db.table.updateMany({
      where: { path: { in: paths.flat() }, ...tablesOf(caller) },
      data: { nextObservationAt: AT_ONCE },
    });
    return { registered: count > 0 };
  }

  /** Nothing can be registered at a location that we refuse. */
  private async placeOf(location: string): Promise<string[]> {
    try {
      return [await this.roots.resolve(location)];
    } catch (error) {
      if (error instanceof LaketenderError) return [];
      throw error;
    }
  }
}

/** Hadoop writes a `file:` URL with nothing escaped, and other tools escape it. */
function readingsOf(basePath: string): string[] {
  const location = basePath.replace(/^s3n:/i, 's3:');
  return [...new Set([location, location.replace(/^file:(\/\/(localhost)?(?=\/))?/i, '')])];
}
