import { joinPath } from '@laketender/storage/storage';
import type { TableConfig } from '../properties/table-config.ts';
import { completedActionOf } from './instant.ts';

/** Everything in which the timelines of table version 6 and of versions 8 and 9 differ. */
export interface TimelineLayout {
  folder: string;
  /** Where archived instants keep their completion times; null if instants have none. */
  historyFolder: string | null;
  /**
   * With completion times, a log file is named after the write that made it, and belongs to the slice that
   * was newest when that write completed. Without them, a log file is named after its slice.
   */
  hasCompletionTimes: boolean;
  commitEncoding: 'json' | 'avro';
  pendingPath(time: string, action: string, state: 'requested' | 'inflight'): string;
  completedPath(time: string, action: string, completionTime: string): string;
}

export function timelineLayoutOf({ version, properties }: TableConfig): TimelineLayout {
  const modern = version >= 8;
  const folder = modern
    ? joinPath('.hoodie', properties.get('hoodie.timeline.path') || 'timeline')
    : '.hoodie';
  return {
    folder,
    historyFolder: modern
      ? joinPath(folder, properties.get('hoodie.timeline.history.path') || 'history')
      : null,
    hasCompletionTimes: modern,
    commitEncoding: modern ? 'avro' : 'json',
    pendingPath: (time, action, state) =>
      action === 'commit' && state === 'inflight'
        ? `${folder}/${time}.inflight`
        : `${folder}/${time}.${action}.${state}`,
    completedPath: (time, action, completionTime) =>
      `${folder}/${modern ? `${time}_${completionTime}` : time}.${completedActionOf(action)}`,
  };
}
