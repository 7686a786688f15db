import { unlessAborted } from '@laketender/common/abort';
import { messageOf } from '@laketender/common/errors';
import {
  discoverySettingsSchema,
  type DiscoveryPreview,
  type DiscoverySettings,
  type Scan,
} from '@laketender/contracts/discoveries';
import { OBSERVE } from '@laketender/contracts/profiles';
import { DEFAULT_POOL, newTableSchema, type TableChange } from '@laketender/contracts/tables';
import { TableRoots } from '@laketender/security/table-roots';
import { joinPath } from '@laketender/storage/storage';
import { Store } from '@laketender/store/store';
import { SHORT_LEASE_MS, type Task } from '@laketender/store/tasks/task';
import { loadTable } from '@laketender/table-format/table/hudi-table';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { Audit } from '../audit/audit.ts';
import { BackgroundTasks } from '../lifecycle/background-tasks.ts';
import { MetastoresService } from '../metastores/metastores.service.ts';
import { applyRules } from '../tables/discovery-rules.ts';
import { TablesService } from '../tables/tables.service.ts';
import { findInMetastore } from './find-in-metastore.ts';
import { findTables } from './find-tables.ts';
import type { Find } from './finds.ts';

const MAX_PROBLEMS = 100;
const MAX_PREVIEWED = 1000;
/** Scans run side by side, so that a slow root delays no other. */
const SCAN_SLOTS = 64;
const PREVIEW_MS = 20_000;

interface Candidate extends Find, ReturnType<typeof applyRules> {
  isRegistered: boolean;
}

/** Scans each discovery's root or metastore when it is due, and registers the new tables. */
@Injectable()
export class Scanner implements OnModuleInit {
  constructor(
    private readonly store: Store,
    private readonly roots: TableRoots,
    private readonly tables: TablesService,
    private readonly audit: Audit,
    private readonly tasks: BackgroundTasks,
    private readonly metastores: MetastoresService,
  ) {}

  onModuleInit(): void {
    this.tasks.add({
      kind: 'scan',
      slots: SCAN_SLOTS,
      leaseMs: SHORT_LEASE_MS,
      run: (task) => this.run(task),
    });
  }

  async preview(discovery: DiscoverySettings): Promise<DiscoveryPreview> {
    const preview: DiscoveryPreview = { tables: [], complete: false, problems: [] };
    const overdue = AbortSignal.timeout(PREVIEW_MS);
    for await (const { key, path, place, error, isRegistered, isExcluded, settings } of this.candidates(
      discovery,
      overdue,
    )) {
      if (preview.tables.length === MAX_PREVIEWED) return preview;
      const { profile = OBSERVE, pool = DEFAULT_POOL, lock, tags = [], owner = null } = settings;
      const action = isRegistered ? 'registered' : isExcluded ? 'excluded' : 'add';
      if (error === undefined)
        preview.tables.push({
          path,
          ...(place && { name: key }),
          action,
          profile,
          pool,
          lock: lock?.provider ?? null,
          tags,
          owner,
        });
      else if (preview.problems.length < MAX_PROBLEMS) preview.problems.push({ path, error });
    }
    return { ...preview, complete: !overdue.aborted };
  }

  /**
   * Runs one scan. The discovery stays due until the scan ends, so another replica repeats a scan that was
   * cut short.
   */
  private async run({ subject: name, stopping }: Task): Promise<void> {
    const row = await this.store.discoveries.find(name);
    if (!row) return;
    const settings = discoverySettingsSchema.parse(row.settings);
    const scan = await unlessAborted(this.scan(name, settings, stopping), stopping);
    const nextScanAt = new Date(Date.now() + settings.everyMinutes * 60_000);
    await this.store.discoveries.saveScan(row, scan, nextScanAt);
  }

  private async scan(name: string, discovery: DiscoverySettings, stopping: AbortSignal): Promise<Scan> {
    const scan = { found: 0, added: 0, excluded: 0, problems: [] as Scan['problems'] };
    const note = (path: string, error: unknown): void => {
      if (scan.problems.length < MAX_PROBLEMS) scan.problems.push({ path, error: messageOf(error) });
    };
    try {
      const synced = new Set(discovery.metastore ? await this.store.catalogSyncs.syncedPaths() : []);
      for await (const candidate of this.candidates(discovery, stopping)) {
        if (candidate.error !== undefined) note(candidate.path, candidate.error);
        else scan.found += 1;
        if (candidate.isRegistered && !candidate.isExcluded && !synced.has(candidate.path))
          await this.adopt(candidate);
        if (candidate.error !== undefined || candidate.isRegistered || stopping.aborted) continue;
        if (candidate.isExcluded) scan.excluded += 1;
        else
          await this.add(name, candidate).then(
            (count) => (scan.added += count),
            (error: unknown) => note(candidate.path, error),
          );
      }
    } catch (error) {
      note(discovery.root ?? discovery.metastore!, error);
    }
    return { ...scan, endedAt: new Date().toISOString() };
  }

  private async *candidates(discovery: DiscoverySettings, signal: AbortSignal): AsyncGenerator<Candidate> {
    const known = new Set((await this.store.tablePaths.all()).map(({ path }) => path));
    const { metastore: name, databases, rules } = discovery;
    const finds =
      name === undefined
        ? this.findBelowRoot(discovery, known, signal)
        : findInMetastore(await this.metastores.open(name), { name, databases }, this.roots, signal);
    for await (const find of finds) {
      const candidate = { ...find, isRegistered: known.has(find.path), ...applyRules(rules, find.key) };
      // A catalog lists other teams' tables too. One that the rules exclude need not be within our reach.
      yield find.place && candidate.isExcluded ? { ...candidate, error: undefined } : candidate;
    }
  }

  private async *findBelowRoot(
    { root = '', maxDepth }: DiscoverySettings,
    known: Set<string>,
    signal: AbortSignal,
  ): AsyncGenerator<Find> {
    const base = await this.roots.resolve(root);
    const pathOf = (folder: string): string =>
      joinPath(base.replace(/(?<=.)\/$/, ''), folder).replace(/^\/\//, '/');
    const isKnown = (folder: string): boolean => known.has(pathOf(folder));
    for await (const { folder, error } of findTables(await this.roots.open(root), maxDepth, isKnown, signal))
      yield { key: folder, path: pathOf(folder), error };
  }

  /** Has the entries of a registered table that was found in a metastore kept right. */
  private async adopt({ path, place }: Find): Promise<void> {
    const table = place && (await this.store.tables.find({ path }));
    if (table) await this.store.catalogSyncs.adopt(table.id, place);
  }

  /**
   * Returns the number of tables added. A symbolic link can lead to a table that is already registered under
   * its real path.
   */
  private async add(discovery: string, { key, path: location, place, settings }: Candidate): Promise<0 | 1> {
    const { tables } = this.store;
    const path = await this.roots.resolve(location);
    if (await tables.exists({ path })) return 0;
    const ownName = (await loadTable(await this.roots.open(path))).config.name;
    const wanted = place ? key.slice(-200) : ownName;
    const name = (await tables.exists({ name: wanted })) ? joinPath(discovery, key).slice(-200) : wanted;
    const names = { table: ownName, database: place?.database, catalogTable: place?.table };
    const request = newTableSchema.parse({ ...withNames(settings, names), path, name });
    // Registering as admin is safe: the role that the rules need was checked when they were saved.
    const { id } = await this.tables.register(request, { name: `the discovery ${discovery}`, role: 'admin' });
    if (place) await this.store.catalogSyncs.adopt(id, place);
    await this.audit.recordSystemChange({
      by: `discovery ${discovery}`,
      action: 'register a table',
      target: id,
      body: request,
    });
    return 1;
  }
}

/**
 * Replaces `{table}` and the other names in a lock's fields. Each table has a lock of its own, whose key is by default
 * the table's name, so a single rule must be able to express that.
 */
function withNames(
  settings: TableChange,
  names: Record<string, string | undefined>,
): Record<string, unknown> {
  if (!settings.lock) return settings;
  const fill = (text: string): string =>
    text.replace(/\{(table|database|catalogTable)\}/g, (whole, name: string) => names[name] ?? whole);
  return {
    ...settings,
    lock: Object.fromEntries(
      Object.entries(settings.lock).map(([field, value]) => [field, value && fill(value)]),
    ),
  };
}
