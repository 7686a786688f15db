import type { TimelineFeatures } from '@laketender/contracts/table-features';
import { joinPath } from '@laketender/storage/storage';
import type { TableConfig } from '../properties/table-config.ts';
import { completedActionOf } from './instant.ts';

/** How a table's timeline is stored: its version's features, and its own folders. */
export interface TimelineLayout extends TimelineFeatures {
  folder: string;
  /** The folder of the archive's LSM tree. Null if the archive is in log files. */
  historyFolder: string | null;
  pendingPath(time: string, action: string, state: 'requested' | 'inflight'): string;
  completedPath(time: string, action: string, completionTime: string): string;
}

export function timelineLayoutOf({ features: { timeline }, properties }: TableConfig): TimelineLayout {
  const folder =
    timeline.layoutVersion === 1
      ? '.hoodie'
      : joinPath('.hoodie', properties.get('hoodie.timeline.path') || 'timeline');
  return {
    ...timeline,
    folder,
    historyFolder:
      timeline.archiveFormat === 'lsm'
        ? joinPath(folder, properties.get('hoodie.timeline.history.path') || 'history')
        : null,
    pendingPath: (time, action, state) =>
      action === 'commit' && state === 'inflight'
        ? `${folder}/${time}.inflight`
        : `${folder}/${time}.${action}.${state}`,
    completedPath: (time, action, completionTime) =>
      `${folder}/${timeline.hasCompletionTimes ? `${time}_${completionTime}` : time}.${completedActionOf(action)}`,
  };
}
