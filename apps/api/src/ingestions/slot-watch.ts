import { mapConcurrent } from '@laketender/common/concurrency';
import { messageOf } from '@laketender/common/errors';
import { OutboundHosts } from '@laketender/security/outbound-hosts';
import { checkHosts, heldBytesOf, protectSource } from '@laketender/sources/open';
import { Store } from '@laketender/store/store';
import { periodically } from '@laketender/store/tasks/task';
import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { BackgroundTasks } from '../lifecycle/background-tasks.ts';
import { OPTIONS, type ApiOptions } from '../options.ts';

const SLOT_QUERY_CONCURRENCY = 8;

/**
 * Warns when a replication slot makes its database retain too much unread log. This runs in the API, since it
 * matters most when no worker is reading the slot.
 */
@Injectable()
export class SlotWatch implements OnModuleInit {
  constructor(
    private readonly store: Store,
    private readonly tasks: BackgroundTasks,
    private readonly outbound: OutboundHosts,
    @Inject(OPTIONS) private readonly options: ApiOptions,
  ) {}

  onModuleInit(): void {
    this.tasks.add(periodically('slot-watch', this.options.observeEveryMs, (ended) => this.watchAll(ended)));
  }

  private async watchAll(ended: AbortSignal): Promise<void> {
    const rows = await this.store.ingestions.withReplicationSlots();

    await mapConcurrent(
      SLOT_QUERY_CONCURRENCY,
      rows,
      async ({ id, name, tableId, source, holder, warning: earlier }) => {
        if (ended.aborted) return;
        const warning = await this.watch(id, source, holder !== null).catch((error: unknown) => {
          this.options.log.warn(
            `Cannot read the state of the replication slot of the ingestion ${name}: ${messageOf(error)}`,
          );
          return earlier;
        });
        if (warning !== earlier) await this.store.ingestions.saveWarning({ id, tableId }, warning);
      },
    );
  }

  /** Returns a warning about the ingestion's slot, or null if it holds back less than the threshold. */
  private async watch(id: string, stored: unknown, isRunning: boolean): Promise<string | null> {
    const source = this.store.secrets.decryptSource(stored);
    if (source.kind !== 'postgres') return null;
    checkHosts(source, this.outbound);
    if (!isRunning) await protectSource(source, id);
    const bytes = (await heldBytesOf(source, id)) ?? 0;
    if (bytes < source.slotWarningBytes) return null;
    return `Its replication slot holds back ${Math.ceil(bytes / 2 ** 20)} MiB of the database's log.`;
  }
}
