import * as moving from '@laketender/engine/base-file/move-pages';
import * as published from '@laketender/engine/base-file/published-file';
import * as rowGroups from '@laketender/engine/pages/row-groups';
import * as sources from '@laketender/engine/rewrite/page-sources';
import { vi } from 'vitest';

// Each of these lasts until `vi.restoreAllMocks()`.

/** Has every rewrite decode the values, as it does for files whose pages cannot be moved. */
export function decodeValues() {
  vi.spyOn(sources, 'movesPages').mockReturnValue(false);
}

/** Gives a small table the row groups, and the lack of memory, of a large one. */
export function shrinkLimits({ maxRows, spanBytes = 2 ** 26 }) {
  vi.spyOn(rowGroups, 'maxRowsFor').mockReturnValue(maxRows);
  vi.spyOn(moving, 'pageResourcesOf').mockReturnValue({ threads: 2, spanBytes });
}

/** `moves` gets each call that moves pages, and `files` what is known of each new base file. */
export function watchRewrites() {
  const move = vi.spyOn(moving, 'movePages');
  const publish = vi.spyOn(published, 'publishedFile');
  return {
    moves: () => move.mock.calls.map(([, each]) => each),
    files: () => publish.mock.calls.map(([, place, written]) => ({ ...place, ...written })),
  };
}
