import { joinPath } from '../storage/storage.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Archive } from './archive.ts';
import { HistoryArchive } from './history-archive.ts';
import { LogArchive } from './log-archive.ts';

export function openArchive({ storage, config, timeline }: HudiTable): Archive {
  const { historyFolder, folder } = timeline.layout;
  if (historyFolder !== null) return new HistoryArchive(storage, historyFolder);
  const name = config.properties.get('hoodie.archivelog.folder') ?? 'archived';
  return new LogArchive(storage, joinPath(folder, name), timeline.instants);
}
