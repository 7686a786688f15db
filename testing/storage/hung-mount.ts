import { execFileSync } from 'node:child_process';
import { closeSync, existsSync, openSync } from 'node:fs';

export const CAN_MOUNT = process.getuid?.() === 0 && existsSync('/dev/fuse');

/** Covers a folder with a FUSE mount that no server answers, so calls wait in the kernel as on a lost NFS mount. */
export async function whileMountHangs(folder: string, work: () => Promise<void>): Promise<void> {
  const device = openSync('/dev/fuse', 'r+');
  const options = 'fd=3,rootmode=40000,user_id=0,group_id=0';
  execFileSync('mount', ['-i', '-t', 'fuse', '-o', options, 'hung', folder], { stdio: [0, 1, 2, device] });
  try {
    await work();
  } finally {
    closeSync(device);
    execFileSync('umount', ['--lazy', '--no-canonicalize', folder]);
  }
}
