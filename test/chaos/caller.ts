import { setTimeout as sleep } from 'node:timers/promises';
import { type CallOptions, type Client, streamedText } from '../support/client.js';
import { addTo } from './backend.js';
import { answeringStage, type Turn } from './plan.js';
import { Random } from './random.js';
import type { Stage } from './stage.js';

const turnLimitMs = 120_000;
const passingErrors = new Set(['store_unavailable', 'shutting_down', 'approval_pending']);
const runErrors = new Set(['upstream_unavailable', 'recovery_failed', 'run_timeout', 'run_cancelled']);

interface Envelope {
  error?: string;
  data?: any;
}

type Request = (client: Client, options: CallOptions) => Promise<Envelope>;

/** Sees one turn through as a careful backend would: it retries on any replica, and decides its own approvals. */
export class Caller {
  /** The finished run, as it was told. */
  run?: any;
  readonly runIds = new Set<string>();
  readonly approvalIds = new Set<string>();
  /** When a replica may have believed that it was giving this caller a reply, which never came. */
  readonly unanswered: { from: number; to: number; cause: string }[] = [];
  private readonly random: Random;
  private readonly deadline = Date.now() + turnLimitMs;
  private patienceMs: number;
  private leaves?: boolean;

  constructor(
    private readonly stage: Stage,
    readonly turn: Turn,
  ) {
    this.random = new Random(stage.seed, turn.script.id);
    this.patienceMs = turn.patienceMs ?? turnLimitMs;
    this.leaves = turn.leaves;
  }

  async finish() {
    try {
      let run = await this.follow(await this.insist(this.ask));
      // A failed run is continued only while it is its session's latest. Otherwise the same failure comes back.
      for (let failedAt; run.status !== 'completed' && run.finished_at !== failedAt;) {
        failedAt = run.finished_at;
        this.stage.tally.count('failed runs sent again');
        await sleep(this.random.between(100, 600));
        run = await this.follow(await this.insist(this.ask));
      }
      this.run = run;
    } catch (error) {
      this.stage.tally.violation(
        'turn not answered',
        `${this.turn.script.id}: ${(error as Error).message} ${JSON.stringify(this.unanswered)}`,
      );
    }
    return this;
  }

  private async follow(run: any) {
    while (!run.finished_at) {
      if (run.status === 'waiting') run = await this.insist(this.decision(run.pending[0]));
      else run = await sleep(150).then(() => this.insist(this.watch(run.run_id)));
    }
    if (run.error && !runErrors.has(run.error.error)) throw new Error(JSON.stringify(run.error));
    return run;
  }

  private readonly ask: Request = (client, options) => {
    const { session, script, agent, route, keyed } = this.turn;
    const body = { session_id: session, agent, content: JSON.stringify(script) };
    const keyedOptions = { ...options, headers: keyed ? { 'idempotency-key': script.id } : undefined };
    if (route === 'stream') return this.stream(client, '/agent/stream', body, keyedOptions);
    return client.post(`/agent/${route}`, body, keyedOptions).then(({ body }) => body);
  };

  private watch(runId: string): Request {
    if (this.random.percent(30))
      return (client, options) => this.stream(client, `/runs/${runId}/events`, undefined, options);
    return async (client, options) => (await client.get(`/runs/${runId}`, options)).body;
  }

  private decision({ id, arguments: { id: refundId } }: any): Request {
    const { seed, backend, tally } = this.stage;
    const decision = new Random(seed, refundId, id.split('-')[1]).percent(70) ? 'approve' : 'deny';
    if (!this.approvalIds.has(id))
      for (const name of [decision, `agent ${this.turn.agent}`]) tally.count(`decisions: ${name}`);
    this.approvalIds.add(id);
    if (decision === 'approve') addTo(backend.approvals, refundId, id);
    return async (client, options) => (await client.post(`/approvals/${id}`, { decision }, options)).body;
  }

  private async stream(client: Client, path: string, body: unknown, options: CallOptions): Promise<Envelope> {
    const { status, headers, done } = await client.stream(path, body, options);
    const events = await done;
    if (status !== 200) return { error: String(headers['x-error']) };
    const last = events.at(-1);
    if (last?.event !== 'run.finished') throw new Error('The stream was cut.');
    const answering = events.filter(
      ({ event, data: { stage = answeringStage } }) => event !== 'text.delta' || stage === answeringStage,
    );
    const [run, text] = [last.data.data, streamedText(answering)];
    if (run?.status === 'completed' && text !== run.content)
      this.stage.tally.violation('streamed text differs from the answer', `${this.turn.script.id}: "${text}"`);
    return last.data;
  }

  /** Repeats a request until the reply holds this turn's run. */
  private async insist(request: Request) {
    const { replicas, tally } = this.stage;
    for (let last = 'the run does not end'; ; await sleep(this.random.between(50, 700))) {
      if (Date.now() > this.deadline) throw new Error(`No answer in ${turnLimitMs} ms: ${last}, ${[...this.runIds]}`);
      const client = this.random.pick(replicas.filter(({ client }) => client))?.client;
      if (!client) continue;
      const from = Date.now();
      const { error, data } = await this.attempt(client, request);
      if (data && !passingErrors.has(error!)) {
        this.runIds.add(data.run_id);
        return data;
      }
      last = error!;
      if (!passingErrors.has(last) && !runErrors.has(last) && !/^(left|connection lost)$/.test(last))
        throw new Error(`Unexpected ${last}`);
      tally.count(`retries: ${last}`);
      this.unanswered.push({ from, to: Date.now(), cause: last });
    }
  }

  private async attempt(client: Client, request: Request): Promise<Envelope> {
    const { calls } = this.stage.model;
    const controller = new AbortController();
    const timer = setTimeout(() => controller.abort(), Math.min(this.patienceMs, this.deadline - Date.now()));
    const leave = () => {
      this.leaves = false;
      controller.abort();
    };
    if (this.leaves) calls.once(this.turn.script.id, leave);
    try {
      return await request(client, { signal: controller.signal });
    } catch {
      if (!controller.signal.aborted) return { error: 'connection lost' };
      this.patienceMs *= 2;
      // Once the replica has answered something else, it has had the chance to see that this caller is gone.
      if (!this.turn.keyed && this.stage.replicas.some((replica) => replica.client === client))
        await client.get('/health/live').catch(() => undefined);
      return { error: 'left' };
    } finally {
      clearTimeout(timer);
      calls.off(this.turn.script.id, leave);
    }
  }
}
