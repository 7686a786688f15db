import { compareText } from '../timeline/instant.ts';

export interface BaseFileName {
  name: string;
  fileId: string;
  writeToken: string;
  instant: string;
  /** `parquet`, `hfile`, `orc` or `lance`. */
  format: string;
}

export interface LogFileName {
  name: string;
  fileId: string;
  /**
   * The slice's base instant on table version 6, and the instant of the write that made the log on 8 and 9.
   */
  instant: string;
  version: number;
  writeToken: string;
  /** Change data capture files hold no rows of the table. */
  isCdc: boolean;
}

/** Writers number a slice's logs from 1, so a service's log with this version sorts before all of theirs. */
export const SERVICE_LOG_VERSION = 0;

const BASE_FILE = /^([^._][^_]*)_([^_]+)_(\d+)\.(parquet|hfile|orc|lance)$/;
const LOG_FILE = /^\.([^_]+)_(\d+)\.log\.(\d+)(?:_(\d+(?:-\d+){2,3}))?([.-]cdc)?$/;

export function parseBaseFileName(name: string): BaseFileName | null {
  const parts = BASE_FILE.exec(name);
  if (!parts) return null;
  const { 1: fileId = '', 2: writeToken = '', 3: instant = '', 4: format = '' } = parts;
  return { name, fileId, writeToken, instant, format };
}

export function parseLogFileName(name: string): LogFileName | null {
  const parts = LOG_FILE.exec(name);
  if (!parts) return null;
  const { 1: fileId = '', 2: instant = '', 3: version, 4: writeToken = '', 5: cdc } = parts;
  return { name, fileId, instant, version: Number(version), writeToken, isCdc: !!cdc };
}

export function baseFileName(fileId: string, writeToken: string, instant: string): string {
  return `${fileId}_${writeToken}_${instant}.parquet`;
}

export function logFileName(fileId: string, instant: string, version: number, writeToken: string): string {
  return `.${fileId}_${instant}.log.${version}_${writeToken}`;
}

/** The order in which Hudi reads a slice's log files. */
export function compareLogFiles(a: LogFileName, b: LogFileName): number {
  return (
    compareText(a.instant, b.instant) || a.version - b.version || compareText(a.writeToken, b.writeToken)
  );
}
