import { stringifyJson } from '../../core/json.js';
import type { PauseView, RunView } from '../../runs/views/run.js';
import { CommandError } from '../command.js';
import { oneLine, withEscapes } from '../printable.js';
import type { Envelope, GatewayClient, StreamEvent } from './client.js';
import type { Terminal } from './terminal.js';

const approvalsOf = (run: RunView | null): PauseView[] => run?.pending.filter(({ kind }) => kind === 'approval') ?? [];

/** One session's turns. */
export class Conversation {
  /** A run is under way, and is not waiting for the person. */
  busy = false;
  /** Text of a step that is not stored is on the screen. */
  private tentative = false;
  private options: readonly string[] = [];

  constructor(
    private readonly client: GatewayClient,
    private readonly terminal: Terminal,
    private readonly address: { agent: string; session_id: string },
  ) {}

  /** Resolves to whether the run went well. */
  async send(line: string): Promise<boolean> {
    const content = this.options.find((_option, index) => line === String(index + 1)) ?? line;
    const message = { ...this.address, content, time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone };
    const first = await this.during(this.client.ask(message, this.hear));
    let reply = first;
    while (reply.data && approvalsOf(reply.data).length > 0) {
      for (const approval of approvalsOf(reply.data)) await this.decide(approval);
      reply = await this.during(this.client.follow(reply.data.run_id, this.hear));
    }
    const succeeded = this.conclude(reply);
    // An earlier run of the session was in the way, so this message has not been taken yet.
    return first.error === 'approval_pending' && approvalsOf(first.data).length > 0 ? this.send(content) : succeeded;
  }

  private during(work: Promise<Envelope>): Promise<Envelope> {
    this.busy = true;
    return work.finally(() => (this.busy = this.tentative = false));
  }

  private readonly hear = ({ type, id, data }: StreamEvent): void => {
    const { terminal } = this;
    if (type === 'tool.started') terminal.note(`[${data.name ?? ''} ...]`);
    if (type === 'tool.finished') terminal.note(`[${data.name ?? ''}: ${data.status ?? ''}]`);
    if (type === 'text.reset' && this.tentative) terminal.note('[The text above was taken back.]');
    // A pipe cannot take text back, so it gets only the finished answer.
    if (type === 'text.delta' && terminal.watched) {
      terminal.say(data.text ?? '');
      this.tentative = true;
    }
    if (id !== undefined || type === 'text.reset') this.tentative = false;
  };

  private async decide({ id, tool, arguments: given, warning }: PauseView): Promise<void> {
    const { terminal } = this;
    const undecided = (why: string): CommandError =>
      new CommandError(`${why} The approval ${id} still waits, in the session ${this.address.session_id}.`);
    terminal.note(`${tool} needs approval: ${withEscapes(stringifyJson(given))}`);
    if (warning) terminal.note(oneLine(warning));
    for (;;) {
      const line = await terminal.ask('Approve? (y, n, or n: reason)');
      const [, yes, no, reason] = /^(?:(y|yes)|(n|no)(?::\s*(.*))?)$/i.exec(line ?? '') ?? [];
      if (yes ?? no) {
        const { error, message } = await this.client.decide(id, { decision: yes ? 'approve' : 'deny', reason });
        if (error === 'forbidden' || error === 'unauthorized') throw undecided(oneLine(message));
        if (error) terminal.note(message);
        return;
      }
      if (line === undefined || !terminal.interactive) throw undecided('The answer was neither y nor n.');
    }
  }

  private conclude({ error, message, trace_id, data: run }: Envelope): boolean {
    const { terminal } = this;
    if (!error && !terminal.watched && run?.status === 'completed') terminal.say(run.content ?? '');
    terminal.endLine();
    const question = run?.pending.find(({ kind }) => kind === 'question');
    this.options = question?.options ?? [];
    if (question) terminal.say(`${question.question ?? ''}\n`);
    for (const [index, option] of this.options.entries()) terminal.say(`  ${index + 1}. ${oneLine(option)}\n`);
    if (run?.degraded)
      terminal.note("[Degraded: this is the agent's fallback reply, or it lacked some knowledge or tools.]");
    if (error) terminal.note(`${error}: ${message} (trace ${trace_id})`);
    return !error;
  }
}
