import { GatewayError } from '../core/errors.js';
import { stringifyJson } from '../core/json.js';
import { Span } from '../core/tracing.js';
import { addUsage, noUsage, type Usage } from '../core/usage.js';
import { readTraceContext } from '../observability/index.js';
import { Attendance } from '../runs/asking/attendance.js';
import { usageOf } from '../runs/journal/entries.js';
import { involved } from '../runs/asking/query.js';
import type { Rehearsal } from '../runs/journal/rehearsal.js';
import type { RunState } from '../runs/session/session.js';
import { usageView } from '../runs/views/stages.js';
import { askUser } from '../runs/toolset/ask-user.js';
import { runView } from '../runs/views/run.js';
import { callsIn, callView, lookUpsIn } from './calls.js';
import type { Case, Turn } from './cases.js';
import { Judge } from './judge.js';
import { limits } from './limits.js';
import { callsProblem, outputProblem } from './matching.js';
import type { EvaluationRecord } from './records.js';
import type { Result } from './report.js';
import type { Services } from './services.js';
import type { CallView, CaseView } from './views.js';

const judgeName = 'evaluation-judge';

/** These say nothing about the agent, so they are no case's result. */
const notTheCase = new Set(['store_unavailable', 'shutting_down', 'budget_exhausted']);

/** One case, turn by turn until one fails. Tried again after a crash, it finds the runs that it had started. */
export class Trial {
  private readonly sessionId: string;
  private readonly judge?: Judge;
  private readonly states: RunState[] = [];
  private judgeError?: string;

  constructor(
    private readonly services: Services,
    private readonly record: EvaluationRecord,
    private readonly subject: Case,
    private readonly position: number,
    /** Its reason says whether the run under way is cancelled, or left to the replica that takes over. */
    private readonly stopped: AbortSignal,
  ) {
    const { judge } = record.view;
    this.sessionId = `evaluation-${record.nonce}-${position}`;
    this.judge = judge
      ? new Judge(
          () => services.gateway.agents.supplies.models.get(judge),
          () => this.judgeSpan(),
          stopped,
        )
      : undefined;
  }

  async run(): Promise<Result> {
    const { turns } = this.subject;
    let reason: string | undefined;
    let last = 0;
    for (const [index, turn] of turns.entries()) {
      last = index;
      reason = await this.ask(turn, index).then((state) => this.problemOf(turn, state), problemIn);
      if (reason !== undefined) break;
    }
    if (reason !== undefined && turns.length > 1) reason = `Turn ${last + 1}: ${reason}`;
    return this.result(last, reason, await this.claims());
  }

  private async ask(turn: Turn, index: number): Promise<RunState> {
    const { sessionId, stopped } = this;
    const { tenant, view } = this.record;
    const { userId, metadata, script } = this.subject;
    const { runs } = this.services.gateway;
    const live = view.run_writes ? 'all' : 'reads';
    const rehearsal: Rehearsal = { kind: 'canned', script: [...turn.script, ...script], live };
    const attendance = new Attendance({ trace: readTraceContext(undefined, undefined) });
    let runId: string | undefined;
    const stop = (): void => {
      attendance.leave();
      if (runId && stopped.reason === 'cancelled') runs.abandon(runId).catch(() => undefined);
    };
    attendance.onAdmitted = (id) => {
      runId = id;
      if (stopped.aborted) stop();
    };
    stopped.throwIfAborted();
    stopped.addEventListener('abort', stop);
    try {
      const query = { tenant, userId, sessionId, metadata, agent: view.agent, content: turn.input };
      const state = await runs.ask(
        { ...query, idempotencyKey: `${sessionId}-${index}`, rehearsed: { rehearsal } },
        attendance,
      );
      stopped.throwIfAborted();
      this.states.push(state);
      return state;
    } finally {
      stopped.removeEventListener('abort', stop);
    }
  }

  private async problemOf({ input, output, calls }: Turn, state: RunState): Promise<string | undefined> {
    const { error, degraded } = state.run;
    if (error) return problemIn(new GatewayError(error.name, error.message));
    if (degraded) return 'The model was unavailable, so the agent gave its fallback reply.';
    const run = runView(state);
    if (run.degraded) return 'The run was degraded: it lacked some of its knowledge or tools.';
    const problem = calls && callsProblem(calls, callsIn(state.entries).map(callView));
    if (problem !== undefined || output === undefined) return problem;
    const { match } = this.record.view;
    if (match !== 'judge' || typeof output !== 'string')
      return outputProblem(match === 'judge' ? 'auto' : match, output, run);
    const verdict = await this.judge
      ?.verdict({ question: input, expected: output, answer: run.content ?? '' })
      .catch(this.unjudged);
    if (!verdict) return 'The judge could not judge the answer.';
    return verdict.correct ? undefined : `Model-judged: ${verdict.reason}`;
  }

  private async claims(): Promise<Pick<CaseView, 'claims' | 'unsupported_claims'>> {
    const answers = this.states
      .filter(({ run }) => run.status === 'completed' && !run.degraded)
      .map((state) => runView(state).content);
    if (!this.judge || answers.length === 0) return {};
    const { agents } = this.services.gateway;
    const agent = agents.find(this.record.view.agent);
    const calls = this.states.flatMap(({ entries }) => callsIn(entries));
    const claims = await this.judge
      .claims({
        instructions: [...(agent ? involved(agent, agents) : [])].flatMap(({ instructions, versions }) => [
          instructions,
          ...versions.map((version) => version.instructions),
        ]),
        questions: this.subject.turns.slice(0, this.states.length).map(({ input }) => input),
        // What another agent says is a claim itself, and no observation.
        observations: calls
          .filter(({ delegated }) => !delegated)
          .map((call) => ({ ...callView(call), source: undefined })),
        sources: this.states.flatMap(({ entries }) => lookUpsIn(entries).map(({ result }) => result.text)),
        answers,
      })
      .catch(this.unjudged);
    const unsupported = claims?.filter(({ supported }) => !supported).map(({ claim }) => this.kept(claim));
    return { claims: claims?.length, unsupported_claims: unsupported };
  }

  private result(last: number, reason: string | undefined, judged: Pick<CaseView, 'claims'>): Result {
    const { states, subject } = this;
    const { input = '', output: expected } = subject.turns[last] ?? {};
    const run = states[last] && runView(states[last]);
    const calls = states.flatMap(({ entries }) => callsIn(entries).map(callView));
    const counted = calls.filter(({ name }) => name !== askUser.name);
    const usage = states.reduce((total: Usage, { entries }) => addUsage(total, usageOf(entries)), noUsage);
    const latency = states.reduce(
      (total, { run: { createdAt, finishedAt = createdAt } }) => total + finishedAt - createdAt,
      0,
    );
    const view: CaseView = {
      id: subject.id,
      position: this.position,
      status: reason === undefined ? 'passed' : 'failed',
      reason: reason && this.kept(reason),
      input: this.kept(input),
      expected_output: expected && this.kept(expected),
      output: run?.content ? this.kept(run.content) : undefined,
      run_id: run?.run_id,
      session_id: states[0]?.record.id,
      latency_ms: states.length > 0 ? latency : undefined,
      tool_calls: calls.slice(0, limits.keptCalls).map((call) => this.keptCall(call)),
      usage: usageView(usage),
      ...judged,
      judge_error: this.judgeError && this.kept(this.judgeError),
    };
    const succeeded = counted.filter(({ status }) => status === 'ok').length;
    return { view, usage, judgeUsage: this.judge?.usage, calls: counted.length, succeeded };
  }

  /** Masked before it is cut, since a cut can hide what a value is. */
  private kept(value: string | object, length: number = limits.keptCharacters): string {
    const masked = this.services.mask(value);
    const text = typeof masked === 'string' ? masked : stringifyJson(masked);
    return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
  }

  private keptCall(call: CallView): CallView {
    const json = this.kept(call.arguments, limits.keptOfCall);
    const args = json.length > limits.keptOfCall ? { cut: json } : this.services.mask(call.arguments);
    return { ...call, arguments: args, result: this.kept(call.result, limits.keptOfCall) };
  }

  private readonly unjudged = (error: unknown): undefined => {
    this.stopped.throwIfAborted();
    this.judgeError = problemIn(error);
  };

  private judgeSpan(): Span {
    const { tenant, view } = this.record;
    const { run } = this.states.at(-1) ?? {};
    const scope = { tenant, sessionId: this.sessionId, runId: run?.id ?? '', agent: judgeName, rehearsal: true };
    const { agents } = this.services.gateway;
    const agent = agents.find(view.agent);
    const tracing = agent !== undefined && [...involved(agent, agents)].every((one) => one.tracing);
    return new Span(
      this.services.tracer,
      scope,
      { kind: 'agent', tracing },
      run?.trace ?? readTraceContext(undefined, undefined),
    );
  }
}

function problemIn(error: unknown): string {
  if (!(error instanceof GatewayError) || notTheCase.has(error.error)) throw error;
  return `${error.error}: ${error.message}`;
}
