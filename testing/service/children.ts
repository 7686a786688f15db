import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import type { Program } from './program.ts';

/** The id of a program's child whose command line or title holds `script`. */
export function childOf({ pid }: Pick<Program, 'pid'>, script: string): number {
  const found = existsSync('/proc') ? fromProc(pid, script) : fromPgrep(pid, script);
  if (!found) throw new Error(`Process ${pid} has no child that runs ${script}.`);
  return Number(found);
}

function fromProc(pid: number, script: string): string | undefined {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
  return children.find((child) => readFileSync(`/proc/${child}/cmdline`, 'utf8').includes(script));
}

function fromPgrep(pid: number, script: string): string | undefined {
  return execFileSync('pgrep', ['-P', String(pid), '-f', script], { encoding: 'utf8' }).split('\n')[0];
}
