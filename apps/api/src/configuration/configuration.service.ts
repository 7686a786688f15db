import { isDeepStrictEqual } from 'node:util';
import { LaketenderError, messageOf } from '@laketender/common/errors';
import type {
  Applied,
  ApplyQuery,
  Configuration,
  ConfigurationChange,
} from '@laketender/contracts/configuration';
import { discoverySettingsSchema } from '@laketender/contracts/discoveries';
import { webhookSettingsSchema } from '@laketender/contracts/events';
import { OBSERVE, profileContentSchema } from '@laketender/contracts/profiles';
import { newTableSchema, type NewTable } from '@laketender/contracts/tables';
import type { Caller } from '@laketender/contracts/tokens';
import { BUILT_IN_PROFILES } from '@laketender/policy/profiles/built-in';
import { TableRoots } from '@laketender/security/table-roots';
import { Store } from '@laketender/store/store';
import { HttpException, Injectable, UnprocessableEntityException } from '@nestjs/common';
import { Audit } from '../audit/audit.ts';
import { DiscoveriesService } from '../discovery/discoveries.service.ts';
import { WebhooksService } from '../events/webhooks.service.ts';
import { ProfilesService } from '../profiles/profiles.service.ts';
import { TablesService } from '../tables/tables.service.ts';

interface Step extends ConfigurationChange {
  value?: unknown;
  run(): Promise<unknown>;
}

interface Section<T> {
  kind: Step['kind'];
  current: Record<string, T>;
  wanted: Record<string, T> | undefined;
  save(name: string, value: T): Promise<unknown>;
  remove(name: string): Promise<void>;
}

/**
 * Exports the operators' settings as a document, and applies such a document through the same services that
 * the individual routes use.
 */
@Injectable()
export class ConfigurationService {
  constructor(
    private readonly store: Store,
    private readonly roots: TableRoots,
    private readonly profiles: ProfilesService,
    private readonly tables: TablesService,
    private readonly discoveries: DiscoveriesService,
    private readonly webhooks: WebhooksService,
    private readonly audit: Audit,
  ) {}

  async export(): Promise<Required<Configuration>> {
    const { store } = this;
    const named = <Row extends { name: string }, T>(
      rows: Row[],
      valueOf: (row: Row) => T,
    ): Record<string, T> => Object.fromEntries(rows.map((row) => [row.name, valueOf(row)]));
    return {
      profiles: named(
        (await store.profiles.list()).filter(({ name }) => name !== OBSERVE),
        ({ description, settings }) => profileContentSchema.parse({ description, settings }),
      ),
      tables: newTableSchema.array().parse(await store.tables.allSettings()),
      discoveries: named(await store.discoveries.list(), ({ settings }) =>
        discoverySettingsSchema.parse(settings),
      ),
      webhooks: named(await store.webhooks.list(), ({ format, events, teams }) =>
        webhookSettingsSchema.parse({ format, events, ...(teams !== null && { teams }) }),
      ),
    };
  }

  /**
   * Applies a document. A refused step does not stop the others, apart from webhooks, and applying the
   * document again runs only the remaining steps.
   */
  async apply(wanted: Configuration, { dryRun, prune }: ApplyQuery, by: Caller): Promise<Applied> {
    const steps = (await this.stepsTo(wanted, by)).filter(
      ({ action }) => action !== 'delete' || prune === 'true',
    );
    const changes: ConfigurationChange[] = [];
    const refusals: string[] = [];
    for (const step of steps) {
      const { kind, name, action, value } = step;
      // Webhooks come last and are skipped after a refusal, since an error response cannot carry a new
      // webhook's secret.
      if (kind === 'webhook' && refusals.length > 0) break;
      try {
        const result = dryRun === 'true' ? undefined : await step.run();
        if (dryRun !== 'true')
          await this.audit.recordSystemChange({
            by: `configuration of ${by.name}`,
            action: `${action} a ${kind}`,
            target: name,
            body: value,
          });
        changes.push({ kind, name, action, ...(hasSecret(result) && { secret: result.secret }) });
      } catch (error) {
        if (!(error instanceof HttpException || error instanceof LaketenderError)) throw error;
        refusals.push(`The ${kind} ${name}: ${messageOf(error)}`);
      }
    }
    if (refusals.length === 0) return { changes };
    throw new UnprocessableEntityException(
      `${changes.length} of ${steps.length} changes were made. ${refusals.slice(0, 10).join(' ')}`,
    );
  }

  /**
   * Returns the steps in dependency order: a resource is saved before those that need it, and deleted after
   * them.
   */
  private async stepsTo(wanted: Configuration, by: Caller): Promise<Step[]> {
    const current = await this.export();
    const ids = new Map((await this.store.tablePaths.all()).map(({ id, path }) => [path, id]));
    const tables = Object.fromEntries(current.tables.map((table) => [table.path, table]));
    const steps = [
      ...stepsOf({
        kind: 'profile',
        current: current.profiles,
        wanted: wanted.profiles,
        save: (name, value) => this.profiles.save(name, value, by),
        remove: (name) => this.profiles.remove(name),
      }).filter(({ action, name }) => action !== 'delete' || !Object.hasOwn(BUILT_IN_PROFILES, name)),
      ...stepsOf({
        kind: 'table',
        current: tables,
        wanted: wanted.tables && (await this.byRealPath(wanted.tables, tables)),
        save: (path, { path: location, ...settings }) => {
          const id = ids.get(path);
          return id === undefined
            ? this.tables.register({ ...settings, path: location }, by)
            : this.tables.change(id, settings, by);
        },
        remove: (path) => this.tables.unregister(ids.get(path) ?? '', by),
      }),
      ...stepsOf({
        kind: 'discovery',
        current: current.discoveries,
        wanted: wanted.discoveries,
        save: (name, value) => this.discoveries.save(name, value, by),
        remove: (name) => this.discoveries.remove(name),
      }),
    ];
    const webhooks = stepsOf({
      kind: 'webhook',
      current: current.webhooks,
      wanted: wanted.webhooks,
      save: (name, value) => this.webhooks.save(name, value),
      remove: (name) => this.webhooks.remove(name),
    });
    const removals = steps.filter(({ action }) => action === 'delete').reverse();
    return [...steps.filter(({ action }) => action !== 'delete'), ...removals, ...webhooks];
  }

  /**
   * Keys the document's tables by resolved path. An omitted field gets its default, except that an omitted
   * name keeps the table's current one.
   */
  private async byRealPath(
    tables: NewTable[],
    current: Record<string, NewTable>,
  ): Promise<Record<string, NewTable>> {
    const found: Record<string, NewTable> = {};
    for (const table of tables) {
      const path = await this.roots.resolve(table.path);
      if (path in found)
        throw new UnprocessableEntityException(`The document names the table at ${path} twice.`);
      const { name = current[path]?.name, lock = null, tags = [], owner = null } = table;
      found[path] = { ...table, path, name, lock, tags, owner };
    }
    return found;
  }
}

function stepsOf<T>({ kind, current, wanted, ...section }: Section<T>): Step[] {
  if (!wanted) return [];
  const saves = Object.entries(wanted)
    .filter(([name, value]) => !isDeepStrictEqual(current[name], value))
    .map(([name, value]): Step => ({
      kind,
      name,
      value,
      action: Object.hasOwn(current, name) ? 'update' : 'create',
      run: () => section.save(name, value),
    }));
  const removals = Object.keys(current).filter((name) => !Object.hasOwn(wanted, name));
  return [
    ...saves,
    ...removals.map((name): Step => ({ kind, name, action: 'delete', run: () => section.remove(name) })),
  ];
}

function hasSecret(result: unknown): result is { secret: string } {
  return typeof result === 'object' && result !== null && 'secret' in result;
}
