import type { AuditEvent, AuditFilter, AuditTrail } from '../../access/audit.js';
import { GatewayError } from '../../core/errors.js';
import { parseJson } from '../../core/json.js';
import type { Attachment } from '../../core/media.js';
import { textOf } from '../../core/messages.js';
import type { Store } from '../../store/store.js';
import { isRunId, keyOf, readNumberedId, sessionKey } from '../ids.js';
import { readEntry } from '../journal/codec.js';
import { latestSummary, type QuestionEntry } from '../journal/entries.js';
import { attachmentsIn } from './attachments.js';
import { type Page, pageOfIndex, type PageRequest } from './paging.js';
import { allApprovalsQuery, filterFields, type RunFilter, runIdOf, runQuery } from '../commits/run-index.js';
import { documentNames, findRun } from '../session/change.js';
import { approvalNotFound } from '../session/decisions.js';
import type { Run } from '../session/record.js';
import { readRecord, readSession, type RunState } from '../session/session.js';
import { type MessageView, transcript, type TranscriptRequest } from './transcript.js';
import { canSee, canSeeRun, runNotFound, sessionNotFound, type Viewer } from '../session/visibility.js';
import { type PauseView, pauseViews, runView, type RunView } from './run.js';

export interface SessionStateView {
  readonly session_id: string;
  readonly state: object;
  readonly summary: string | null;
}

export const maxCounted = 1000;

/** Answers questions about runs and sessions from the store alone, so every replica gives the same answers. */
export class RunReader {
  constructor(
    private readonly store: Store,
    private readonly trail: AuditTrail,
  ) {}

  /** A run without its entries. */
  async find(runId: string): Promise<Omit<RunState, 'entries'> | undefined> {
    if (!isRunId(runId)) return undefined;
    const snapshot = await this.store.read(keyOf(runId), { documents: [documentNames.run(runId)] });
    const record = readRecord(snapshot);
    const [document] = snapshot.documents;
    const run = findRun(record, runId, () => document && parseJson(document));
    return run && { record, run };
  }

  /** With `known`, reads only the entries that came since. */
  async state(runId: string, known?: RunState): Promise<RunState | undefined> {
    const found = await this.find(runId);
    if (!found) return undefined;
    const { record, run } = found;
    const entries = known?.entries ?? [];
    const [from, to] = [(run.from ?? Infinity) + entries.length, run.to ?? record.length];
    const more = from < to ? await this.store.readLog(keyOf(runId), from, to) : [];
    return { record, run, entries: [...entries, ...more.map(readEntry)] };
  }

  async run(viewer: Viewer, runId: string): Promise<RunState> {
    const state = await this.state(runId);
    if (!state || !canSeeRun(viewer, state)) throw runNotFound();
    return state;
  }

  /** Its text. That of a run which was cancelled before it started is gone. */
  async question({ id, from }: Run): Promise<string> {
    const { store } = this;
    const entries =
      from === undefined
        ? (await store.read(keyOf(id), { documents: [documentNames.question(id)] })).documents.map(
            (text) => text && parseJson(text),
          )
        : (await store.readLog(keyOf(id), from, from + 1)).map(readEntry);
    const [question] = entries as (QuestionEntry | undefined)[];
    return question ? textOf(question.message) : '';
  }

  /** Its bytes are read apart, so that the caller can first make room for them. */
  async attachment(
    viewer: Viewer,
    runId: string,
    id: string,
  ): Promise<{ attachment: Attachment; read: () => Promise<Buffer> }> {
    const missing = (): never => {
      throw new GatewayError('attachment_not_found', 'This run has no such attachment.');
    };
    const attachment =
      attachmentsIn((await this.run(viewer, runId)).entries).findLast((one) => one.id === id) ?? missing();
    return { attachment, read: async () => (await this.store.readBlob(keyOf(runId), attachment.hash)) ?? missing() };
  }

  runs(viewer: Viewer, filter: RunFilter, page: PageRequest): Promise<Page<RunView>> {
    return this.list(viewer, filter, page, (state) => [runView(state)]);
  }

  approvals(viewer: Viewer, filter: RunFilter, page: PageRequest): Promise<Page<PauseView>> {
    return this.list(viewer, { ...filter, status: 'approval' }, page, (state) =>
      pauseViews(state).filter(({ kind, status }) => kind === 'approval' && status === 'pending'),
    );
  }

  /** From the index alone, up to `maxCounted`. */
  async count(viewer: Viewer, filter: RunFilter): Promise<number> {
    const entries = await this.store.list({ ...runQuery(viewer.tenant, filter), limit: maxCounted });
    const own = viewer.agents?.flatMap((agent) => filterFields({ agent }));
    return entries.filter(({ member }) => own?.some((field) => member.includes(field)) ?? true).length;
  }

  /** Runs that wait for an approver, in all tenants. */
  async countAllApprovals(): Promise<number> {
    return (await this.store.list({ ...allApprovalsQuery, limit: maxCounted })).length;
  }

  async approval(viewer: Viewer, id: string): Promise<PauseView> {
    const { runId = '', index = 0 } = readNumberedId(id) ?? {};
    const state = await this.state(runId);
    const view = state && canSeeRun(viewer, state) ? pauseViews(state)[index] : undefined;
    if (view?.kind !== 'approval') throw approvalNotFound();
    return view;
  }

  async messages(viewer: Viewer, sessionId: string, page: TranscriptRequest): Promise<Page<MessageView>> {
    const key = sessionKey(viewer.tenant, sessionId);
    const record = readRecord(await this.store.read(key, {}));
    if (!canSee(viewer, record)) throw sessionNotFound();
    return transcript(this.store, key, record.length, page);
  }

  async sessionState(viewer: Viewer, sessionId: string): Promise<SessionStateView> {
    const key = sessionKey(viewer.tenant, sessionId);
    const { record, log } = readSession(key, await this.store.read(key, { log: true }));
    if (!canSee(viewer, record)) throw sessionNotFound();
    const summary = latestSummary(log)?.text ?? null;
    return { session_id: sessionId, state: record.state ?? {}, summary };
  }

  /** Of the viewer's whole tenant. */
  audit(viewer: Viewer, filter: AuditFilter, page: PageRequest): Promise<Page<AuditEvent>> {
    const { store, trail } = this;
    return pageOfIndex(store, trail.query(viewer, filter), page, (entry) => trail.read(viewer, filter, entry));
  }

  private list<Item>(
    viewer: Viewer,
    filter: RunFilter,
    page: PageRequest,
    view: (state: RunState) => Item[],
  ): Promise<Page<Item>> {
    const query = runQuery(viewer.tenant, { ...filter, userId: viewer.userId ?? filter.userId });
    return pageOfIndex(this.store, query, page, async (entry) => {
      const state = await this.state(runIdOf(entry));
      const listed =
        state && canSeeRun(viewer, state) && [undefined, 'approval', state.run.status].includes(filter.status);
      return listed ? view(state) : [];
    });
  }
}
