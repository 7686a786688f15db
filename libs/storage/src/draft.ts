import { randomUUID } from 'node:crypto';

// A storage that writes by renaming puts the bytes in a draft first, under a name that Hudi ignores.

export function draftName(): string {
  return `.laketender-${randomUUID()}.tmp`;
}

/** Whether a file is a draft, which a write leaves beside its target if its process is killed. */
export function isDraft(name: string): boolean {
  return /^\.laketender-[0-9a-f-]{36}\.tmp$/.test(name);
}
