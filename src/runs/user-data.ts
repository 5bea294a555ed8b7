import pLimit from 'p-limit';
import type { AuditTrail } from '../access/audit.js';
import { GatewayError } from '../core/errors.js';
import type { Memories } from '../core/knowledge.js';
import type { IndexEntry, Store } from '../store/store.js';
import { keyOf } from './ids.js';
import type { Page } from './views/paging.js';
import { userQuery } from './commits/run-index.js';
import type { Runs } from './runs.js';
import { readRecord } from './session/session.js';
import type { Viewer } from './session/visibility.js';
import { timeOf } from './views/run.js';

const entriesPerRead = 500;
const deletionsAtOnce = 16;
const maxPasses = 10;

export type UserViewer = Viewer & { readonly userId: string };

export interface MemoryView {
  readonly id: string;
  readonly text: string;
  readonly updated_at: string;
}

export interface ErasureView {
  readonly user_id: string;
  readonly sessions: number;
  readonly memories: number;
}

/** All that is kept about one user. */
export class UserData {
  constructor(
    private readonly store: Store,
    private readonly runs: Runs,
    private readonly kept: Memories,
    private readonly audit: Pick<AuditTrail, 'record'>,
  ) {}

  async memories(viewer: UserViewer): Promise<Page<MemoryView>> {
    const all = await this.kept.list(viewer);
    return {
      items: all.map(({ id, text, updatedAt }) => ({ id, text, updated_at: timeOf(updatedAt) })),
      next_cursor: null,
    };
  }

  async forget(viewer: UserViewer, id: string): Promise<MemoryView> {
    const memory = (await this.memories(viewer)).items.find((one) => one.id === id);
    if (!memory) throw new GatewayError('memory_not_found', 'This user has no such memory. List theirs for the ids.');
    await this.kept.remove(viewer, [id]);
    return memory;
  }

  /** Memories go first, so that no new run recalls them into its session, and last, once no run can write one. */
  async erase(viewer: UserViewer, traceId: string): Promise<ErasureView> {
    const { tenant, userId, actor } = viewer;
    const fact = { type: 'user.erased', tenant, actor, user_id: userId, trace_id: traceId };
    try {
      const early = await this.kept.remove(viewer);
      const sessions = await this.deleteSessions(viewer, traceId);
      const memories = early + (await this.kept.remove(viewer));
      await this.audit.record({ ...fact, status: 'ok' });
      return { user_id: userId, sessions, memories };
    } catch (error) {
      await this.audit.record({ ...fact, status: 'error' }).catch(() => undefined);
      throw error;
    }
  }

  private async deleteSessions(viewer: UserViewer, traceId: string): Promise<number> {
    let total = 0;
    for (let pass = 1; pass <= maxPasses; pass++) {
      const keys = await this.sessionKeys(viewer);
      const outcomes = await pLimit(deletionsAtOnce).map(keys, (key) => this.deleteSession(viewer, key, traceId));
      const deleted = outcomes.filter(Boolean).length;
      total += deleted;
      // A run that moves from one index to another can slip through a single pass.
      if (deleted === 0 && pass > 1) return total;
    }
    const message = 'This user keeps opening sessions, so not all is erased. Stop their requests, and erase again.';
    throw new GatewayError('session_busy', message, { retryAfterMs: 1000 });
  }

  private async sessionKeys({ tenant, userId }: UserViewer): Promise<string[]> {
    const keys = new Set<string>();
    let after: IndexEntry | undefined;
    do {
      const entries = await this.store.list({ ...userQuery(tenant, userId), after, limit: entriesPerRead });
      for (const { member } of entries) keys.add(keyOf(member));
      after = entries[entriesPerRead - 1];
    } while (after);
    return [...keys];
  }

  /** False when it has expired or been deleted meanwhile. */
  private async deleteSession(viewer: UserViewer, key: string, traceId: string): Promise<boolean> {
    const { id } = readRecord(await this.store.read(key, {}));
    try {
      if (id) await this.runs.deleteSession({ ...viewer, noRehearsals: false }, id, traceId);
      return id !== '';
    } catch (error) {
      if (error instanceof GatewayError && error.error === 'session_not_found') return false;
      throw error;
    }
  }
}
