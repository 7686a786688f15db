import { pino } from 'pino';

export const SILENT = pino({ enabled: false, customLevels: { http: 25 } });
