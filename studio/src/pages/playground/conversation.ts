import { api, dataOf, request, type Schemas } from '../../api/client';
import { type Activity, activityAfter, readEvents, type RunEvent } from './events';

export interface Said {
  content: string;
  /** The agent's question that it answers. */
  question?: string | null;
  attachments: readonly Schemas['Attachment'][];
}

export interface Turn extends Activity {
  runId: string;
  agent?: string;
  /** The user's message, and then the answers to the agent's questions. */
  said: readonly Said[];
  /** Absent while it is followed. */
  run?: Schemas['Run'];
  error?: Error;
}

export interface Snapshot {
  turns: readonly Turn[];
  loaded: boolean;
  /** The session has runs before those shown. */
  longer?: boolean;
  error?: Error;
}

const shownRuns = 20;
const fresh = { items: [], stored: [], run: undefined, error: undefined };

/** `crypto.randomUUID` is missing on plain HTTP. */
export const randomId = (bytes: number) =>
  Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (byte) => byte.toString(16).padStart(2, '0')).join('');

/** One session, as an external store. Earlier turns are replayed from their events, so they look like live ones. */
export class Conversation {
  private state: Snapshot = { turns: [], loaded: false };
  private listener?: () => void;
  private leaving = new AbortController();
  /** By run: only the latest stream is heard. */
  private readonly streams = new Map<string, Promise<Response>>();

  constructor(
    private readonly sessionId: string,
    private readonly userId?: string,
  ) {}

  readonly snapshot = () => this.state;

  readonly subscribe = (listener: () => void) => {
    this.listener = listener;
    const leaving = (this.leaving = new AbortController());
    this.load().catch((error: unknown) => this.set({ error: error as Error }));
    const timer = setInterval(() => void this.noticeDecisions().catch(() => undefined), 3000);
    return () => {
      clearInterval(timer);
      leaving.abort();
    };
  };

  /** Resolves once the message is taken, and rejects when it is refused. */
  send(agent: string | undefined, content: string, files: readonly File[]): Promise<void> {
    const body = new FormData();
    const query = { agent, content: content || undefined, session_id: this.sessionId, user_id: this.userId };
    body.set('query', JSON.stringify({ ...query, time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone }));
    for (const file of files) body.append('file', file);
    // With a key, the run outlives this tab.
    const headers = { 'idempotency-key': randomId(16) };
    const reply = request('/agent/stream', { method: 'POST', body, headers, signal: this.leaving.signal });
    return new Promise((resolve, reject) => {
      const onStarted = (runId: string) => {
        const { turns } = this.state;
        if (!turns.some((turn) => turn.runId === runId)) this.set({ turns: [...turns, { ...fresh, runId, said: [] }] });
        this.change(runId, ({ said, run }) => ({
          said: [...said, { content, question: run?.pending[0]?.question, attachments: [] }],
        }));
        resolve();
        // Only the gateway knows what it made of the files.
        if (files.length)
          void this.readSaid().then(
            (said) => this.change(runId, (turn) => ({ said: said.get(runId) ?? turn.said })),
            reject,
          );
      };
      this.listen(reply, undefined, onStarted).then(resolve, reject);
    });
  }

  follow(runId: string): Promise<void> {
    return this.listen(request(`/runs/${runId}/events`, { signal: this.leaving.signal }), runId);
  }

  async stop({ runId, run, error }: Turn): Promise<void> {
    await api.POST('/runs/{id}/cancel', { params: { path: { id: runId } } });
    if (run ?? error) await this.follow(runId);
  }

  private async listen(reply: Promise<Response>, known?: string, onStarted?: (runId: string) => void): Promise<void> {
    let runId = known;
    if (known) this.streams.set(known, reply);
    const change = (changes: (turn: Turn) => Partial<Turn>) => {
      if (runId && this.streams.get(runId) === reply) this.change(runId, changes);
    };
    const onEvent = (event: RunEvent) => {
      if (event.type === 'run.started' && !runId) {
        runId = event.data.run_id ?? '';
        this.streams.set(runId, reply);
        onStarted?.(runId);
      }
      change((turn) =>
        event.type === 'run.started' ? { ...fresh, agent: event.data.agent } : activityAfter(turn, event),
      );
    };
    try {
      const run = await readEvents(await reply, onEvent);
      change(() => ({ run }));
    } catch (error) {
      if (!runId) throw error;
      change(() => ({ error: error as Error }));
    }
  }

  private async load(): Promise<void> {
    const query = { session_id: this.sessionId, user_id: this.userId, limit: shownRuns };
    const { items, next_cursor: more } = await dataOf(api.GET('/runs', { params: { query } }));
    const said = items.length ? await this.readSaid() : undefined;
    const turns = items
      .toReversed()
      .map((run) => ({ ...fresh, run, runId: run.run_id, said: said?.get(run.run_id) ?? [] }));
    this.set({ turns, loaded: true, longer: Boolean(more) && items.length === shownRuns });
    // A browser has few connections to one host, and an unfinished run holds one.
    for (const { runId } of turns) await this.follow(runId);
  }

  private async readSaid(): Promise<Map<string, Said[]>> {
    const messages: Schemas['Message'][] = [];
    let cursor: string | undefined;
    do {
      const params = { path: { id: this.sessionId }, query: { cursor, limit: 1000 } };
      const page = await dataOf(api.GET('/sessions/{id}/messages', { params }));
      messages.push(...page.items);
      cursor = page.next_cursor ?? undefined;
    } while (cursor);
    const calls = new Map(messages.flatMap((message) => message.tool_calls.map((call) => [call.id, call.arguments])));
    const said = messages
      .filter(({ role }) => role === 'user')
      .map((message) => {
        const question = calls.get(message.tool_call_id ?? '')?.question;
        return { ...message, question: typeof question === 'string' ? question : undefined };
      });
    return Map.groupBy(said, (message) => message.run_id);
  }

  /** An approval may be decided elsewhere, or expire. */
  private async noticeDecisions(): Promise<void> {
    const waits = ({ status, pending }: Schemas['Run']) => String([status, pending.map(({ id }) => id)]);
    for (const { run, runId } of this.state.turns) {
      if (!run || run.finished_at) continue;
      const now = await dataOf(api.GET('/runs/{id}', { params: { path: { id: runId } } }));
      if (waits(now) !== waits(run) && this.state.turns.some((turn) => turn.run === run)) void this.follow(runId);
    }
  }

  private change(runId: string, changes: (turn: Turn) => Partial<Turn>): void {
    this.set({ turns: this.state.turns.map((turn) => (turn.runId === runId ? { ...turn, ...changes(turn) } : turn)) });
  }

  private set(changes: Partial<Snapshot>): void {
    this.state = { ...this.state, ...changes };
    this.listener?.();
  }
}
