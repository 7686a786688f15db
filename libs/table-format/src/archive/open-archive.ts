import { joinPath } from '@laketender/storage/storage';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Archive } from './archive.ts';
import { HistoryArchive } from './history-archive.ts';
import { LogArchive } from './log-archive.ts';

export function openArchive(table: HudiTable): Archive {
  const { storage, timeline } = table;
  return timeline.layout.historyFolder === null
    ? new LogArchive(storage, archiveFolderOf(table), timeline.instants)
    : new HistoryArchive(storage, archiveFolderOf(table));
}

export function archiveFolderOf({ config, timeline }: HudiTable): string {
  const { historyFolder, folder } = timeline.layout;
  return historyFolder ?? joinPath(folder, config.properties.get('hoodie.archivelog.folder') ?? 'archived');
}
