import { auditEntrySchema, type AuditEntry, type AuditQuery } from '@laketender/contracts/audit';
import type { Page } from '@laketender/contracts/paging';
import type { AuditColumns } from '@laketender/store/repositories/audit-repository';
import type { AuditEntryRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import { redact, withoutSecrets } from '@laketender/store/text/redaction';
import { storable } from '@laketender/store/text/storable';
import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import { pageRangeOf, toPage } from '../http/paging.ts';

const MAX_JSON_LENGTH = 16 * 1024;
const MAX_KEY_LENGTH = 200;
const MAX_TEXT_LENGTH = 2048;

export type NewAuditEntry = Pick<AuditEntry, 'actor' | 'action' | 'outcome'> &
  Partial<Omit<AuditEntry, 'id' | 'at'>>;

export interface SystemChange {
  /** The part of the system that made the change, such as `discovery`. */
  by: string;
  /** What was done, such as `register a table`. */
  action: string;
  /** The id or name of what was changed. */
  target: string;
  /** The details of the change. `Audit` removes any secrets before storing them. */
  body?: unknown;
}

/**
 * The audit log. Requests to routes are recorded automatically, so inject this class only to call
 * `recordSystemChange`.
 */
@Injectable()
export class Audit {
  constructor(private readonly store: Store) {}

  /** Records a change that no request asked for. Call it outside any transaction. */
  async recordSystemChange({ by, ...change }: SystemChange): Promise<void> {
    await this.add({
      ...change,
      actor: { kind: 'system', name: by, id: null, role: null },
      outcome: 'succeeded',
    });
  }

  /** Returns the new entry's id. */
  add(entry: NewAuditEntry): Promise<string> {
    return this.store.audit.add(toColumns(entry));
  }

  /** Fills in the outcome of an entry whose outcome is `unknown`. No other entry ever changes. */
  async conclude(id: string, entry: NewAuditEntry): Promise<void> {
    await this.store.audit.conclude(id, toColumns(entry));
  }

  async list({ cursor, limit, ...filter }: AuditQuery): Promise<Page<AuditEntry>> {
    const rows = await this.store.audit.list(filter, pageRangeOf({ cursor, limit }, z.uuid()));
    return toPage(rows.map(toEntry), limit, ({ id }) => id);
  }

  async removeOlderThan(time: Date): Promise<void> {
    const entries = await this.store.audit.deleteOlderThan(time);
    if (entries === 0) return;
    const body = { entries, olderThan: time };
    await this.recordSystemChange({ by: 'retention', action: 'remove old entries', target: 'audit', body });
  }
}

function toColumns({
  actor,
  action,
  target,
  path,
  resultId,
  detail,
  query,
  body,
  address,
  ...rest
}: NewAuditEntry): AuditColumns {
  return {
    ...rest,
    actorKind: actor.kind,
    actorName: text(actor.name, MAX_KEY_LENGTH),
    actorId: text(actor.id),
    actorRole: actor.role,
    action: storable(action),
    target: text(target, MAX_KEY_LENGTH),
    path: text(path),
    resultId: text(resultId, MAX_KEY_LENGTH),
    detail: text(detail),
    address: text(address, MAX_KEY_LENGTH),
    query: json(query),
    body: json(body),
  };
}

function text(value: string | null | undefined, maxLength = MAX_TEXT_LENGTH): string | null {
  return typeof value === 'string' ? storable(withoutSecrets(value).slice(0, maxLength)) : null;
}

function json(value: unknown): string | null {
  if (value === undefined) return null;
  const whole = JSON.stringify(redact(value));
  return whole.length > MAX_JSON_LENGTH ? JSON.stringify(`[${whole.length} characters removed]`) : whole;
}

function toEntry({
  actorKind,
  actorName,
  actorId,
  actorRole,
  at,
  query,
  body,
  ...rest
}: AuditEntryRow): AuditEntry {
  return auditEntrySchema.parse({
    ...rest,
    at: at.toISOString(),
    actor: { kind: actorKind, name: actorName, id: actorId, role: actorRole },
    query: JSON.parse(query ?? 'null') as unknown,
    body: JSON.parse(body ?? 'null') as unknown,
  });
}
