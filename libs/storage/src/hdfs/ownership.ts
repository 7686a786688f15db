import { posix } from 'node:path';
import { unless, type Cluster, type FileStatus } from './cluster.ts';

const DEFAULT_FOLDER_MODE = '755';
const GROUP_MAY_WRITE = 0o020;

/**
 * Gives new files and folders the owner and mode of the table's `.hoodie` folder, so that its writers can change them.
 * HDFS itself gives them their folder's group and default ACL.
 */
export class Ownership {
  private model: FileStatus | null = null;

  constructor(
    private readonly cluster: Cluster,
    private readonly table: string,
  ) {}

  async fileMode(): Promise<string> {
    return (parseInt(await this.folderMode(), 8) & 0o666).toString(8);
  }

  /** Makes a folder and each missing parent. */
  async makeFolder(folder: string): Promise<void> {
    if (await this.cluster.status(folder)) return;
    if (folder.startsWith(`${this.table}/`)) await this.makeFolder(posix.dirname(folder));
    await this.cluster.change('MKDIRS', folder, { permission: await this.folderMode() });
    const made = await this.cluster.status(folder);
    if (made) await this.handOver(folder, made);
  }

  /**
   * Gives what we made to the table's owner, unless the table is shared through its group. Only a superuser may do
   * that. Any other user who could write here has an ACL, which is taken to cover the owner too.
   */
  async handOver(path: string, made: FileStatus): Promise<void> {
    const { owner = made.owner, permission = '' } = (await this.modelOf()) ?? {};
    if (owner === made.owner || parseInt(permission, 8) & GROUP_MAY_WRITE) return;
    await unless('EACCES', unless('ENOENT', this.cluster.change('SETOWNER', path, { owner })));
  }

  private async folderMode(): Promise<string> {
    return (await this.modelOf())?.permission ?? DEFAULT_FOLDER_MODE;
  }

  private async modelOf(): Promise<FileStatus | null> {
    return (this.model ??= await this.cluster.status(posix.join(this.table, '.hoodie')));
  }
}
