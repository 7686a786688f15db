import { z } from 'zod';

export const schema = z.strictObject({ provider: z.literal('storage') });

export const LEASE_FILE = '.hoodie/.locks/table_lock.json';
