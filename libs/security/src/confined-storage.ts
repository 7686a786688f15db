import type { ReadableFile, Storage, StorageEntry } from '@laketender/storage/storage';

/** Storage that checks before each read that the path is allowed. */
export class ConfinedStorage implements Storage {
  readonly location: string;

  constructor(
    private readonly inner: Storage,
    /** Takes a path's full name, and rejects if the path is not allowed. */
    private readonly check: (name: string) => Promise<void>,
  ) {
    this.location = inner.location;
  }

  get isRemote(): boolean {
    return this.inner.isRemote;
  }

  describe(path: string): string {
    return this.inner.describe(path);
  }

  now(): number {
    return this.inner.now();
  }

  within(folder: string): Storage {
    return new ConfinedStorage(this.inner.within(folder), this.check);
  }

  async list(folder: string): Promise<StorageEntry[]> {
    return this.inner.list(await this.allowed(folder));
  }

  async listNames(folder: string): Promise<string[]> {
    return this.inner.listNames(await this.allowed(folder));
  }

  async stat(path: string): Promise<StorageEntry | null> {
    return this.inner.stat(await this.allowed(path));
  }

  async read(path: string): Promise<Buffer> {
    return this.inner.read(await this.allowed(path));
  }

  async open(path: string): Promise<ReadableFile> {
    return this.inner.open(await this.allowed(path));
  }

  async localPath(path: string, spare: string, signal?: AbortSignal): Promise<string> {
    return this.inner.localPath(await this.allowed(path), spare, signal);
  }

  private async allowed(path: string): Promise<string> {
    await this.check(this.describe(path));
    return path;
  }
}
