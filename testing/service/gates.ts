import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach } from 'vitest';
import { eventually } from './program.ts';

type Title = 'job' | 'batch';

/** Holds up the processes of jobs or of batches as they publish their files. See hold-publishing.js. */
export class Gates {
  private readonly folder = mkdtempSync(join(tmpdir(), 'laketender-gates-'));

  /** Every gate opens after each test. */
  static forThisFile(): Gates {
    const gates = new Gates();
    afterEach(() => readdirSync(gates.folder).forEach((name) => rmSync(join(gates.folder, name))));
    afterAll(() => rmSync(gates.folder, { recursive: true }));
    return gates;
  }

  /** The workers' environment. */
  get env(): NodeJS.ProcessEnv {
    const hook = new URL('hold-publishing.js', import.meta.url);
    return { GATES: this.folder, NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} --import=${hook.href}` };
  }

  close(title: Title, afterFiles = 0): void {
    writeFileSync(join(this.folder, title), String(afterFiles));
  }

  open(title: Title): void {
    rmSync(join(this.folder, title));
  }

  held(title: Title): Promise<{ pid: number; workerPid: number }> {
    return eventually(() => JSON.parse(readFileSync(join(this.folder, `held-${title}`), 'utf8')));
  }
}
