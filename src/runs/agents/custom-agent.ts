import type { RunnableAgent } from '../../core/agent.js';
import { GatewayError } from '../../core/errors.js';
import { isObject, parseJson, stringifyJson } from '../../core/json.js';
import { callsAt } from '../../core/loop.js';
import { type Message, resultOf, textOf } from '../../core/messages.js';
import type { Arguments, Tool } from '../../core/tool.js';
import type { AgentOutput, AskOptions, Turn } from '../../core/turn.js';
import { noUsage } from '../../core/usage.js';
import { outputFormat } from '../../output/output-format.js';
import type { RunAgent, Scope, Task } from '../scope.js';
import { toolset } from '../toolset/toolset.js';
import { checkBudget } from './budget.js';
import { outputEntry, runStage, workflowChanged } from './stage.js';
import { Supervisor } from './supervisor.js';

type Custom = NonNullable<RunnableAgent['custom']>;

/** What a replay will see, so that the first attempt sees the same. */
const asStored = <Value>(value: Value): Value =>
  value === undefined ? value : (parseJson(stringifyJson(value)) as Value);

/** Runs a workflow, or any agent with its own `reply()`. */
export async function customAgent(
  scope: Scope,
  task: Task,
  custom: Custom,
  runAgent: RunAgent,
): Promise<AgentOutput | undefined> {
  const { agent, attempt, path, parent } = scope;
  const { journal } = attempt;
  const shape =
    journal.find('value', path) ?? journal.add({ kind: 'value', step: path, at: Date.now(), value: custom.shape });
  if (shape.value !== custom.shape) throw workflowChanged(agent.name);

  const supervisor = new Supervisor(scope);
  const replied = await supervisor.run(async () => {
    const output = await custom.reply(turnOf(scope, task, supervisor, runAgent));
    return checked(asStored(output), task, agent.name);
  });
  if (replied && !parent) journal.add(outputEntry('', agent.name, 'user', replied));
  return replied;
}

function checked(replied: AgentOutput | string | undefined, { outputSchema }: Task, agent: string): AgentOutput {
  const output = typeof replied === 'string' ? { content: replied } : replied;
  if (typeof output?.content !== 'string') {
    throw new GatewayError('workflow_failed', `In ${agent}, a reply gave neither text nor an object with its content.`);
  }
  if (output.structured !== undefined && !isObject(output.structured)) {
    throw new GatewayError('workflow_failed', `In ${agent}, a reply's structured is not an object.`);
  }
  if (!outputSchema || output.skipped) return output;
  const text = output.structured === undefined ? output.content : stringifyJson(output.structured);
  const { json, problem } = outputFormat(outputSchema).check(text);
  if (problem) throw new GatewayError('invalid_output', `The answer of ${agent} does not match its schema. ${problem}`);
  return { ...output, structured: parseJson(json) as AgentOutput['structured'] };
}

function turnOf(scope: Scope, task: Task, supervisor: Supervisor, runAgent: RunAgent): Turn {
  const { agent, attempt, signal, span } = scope;
  const { journal, agents, caller } = attempt;
  const listen: Scope['listen'] =
    scope.listen && ((...source) => (supervisor.alone ? scope.listen?.(...source) : undefined));
  const stage = (
    name: string,
    whom: string | Partial<RunnableAgent>,
    input: string,
    options: AskOptions = {},
  ): Promise<AgentOutput> =>
    supervisor.step(name, (step) => {
      const own = typeof whom !== 'string';
      const asked = own
        ? { ...agent, outputSchema: undefined, ...whom }
        : (agents.find(whom) ?? missing('agent', whom));
      const history = options.history === false ? [] : task.history;
      return runStage(scope, { ...options, step, agent: asked, input, history, listen, own }, runAgent);
    });
  const modelOnly = {
    custom: undefined,
    tools: [],
    delegates: [],
    versions: [],
    askUser: false,
    onToolErrors: 'fail',
  } as const;

  return {
    input: textOf(task.message),
    outputSchema: task.outputSchema,
    caller,
    signal,
    ask: stage,
    generate: (name, instructions, input, options) => stage(name, { ...modelOnly, instructions }, input, options),
    stage: (name, reply, options) => stage(name, { custom: { reply, shape: '', asks: [] } }, '', options),
    call: (name, tool, args) => supervisor.step(name, (step) => callTool(scope, step, tool, args, runAgent)),
    async step<Value>(name: string, work: () => Promise<Value> | Value) {
      const entry = await supervisor.step(name, async (step) => {
        const recorded = journal.find('value', step);
        if (recorded) return recorded;
        const value = asStored(await Promise.race([work(), supervisor.stopped]));
        const added = journal.add({ kind: 'value', step, at: Date.now(), value });
        await journal.flush();
        return added;
      });
      return asStored(entry.value) as Value;
    },
    embed: async (model, texts) =>
      (agents.embedder(model) ?? missing('embedding model', model)).embed(texts, { signal, span }),
  };
}

function missing(what: string, name: string): never {
  throw new GatewayError('workflow_failed', `There is no ${what} named ${name}.`);
}

/** The call is stored as a model's would be, so approvals, recovery and the run's record treat both alike. */
async function callTool(
  scope: Scope,
  step: string,
  given: Tool | string,
  args: Arguments,
  runAgent: RunAgent,
): Promise<Awaited<ReturnType<Turn['call']>> | undefined> {
  const { agent, attempt } = scope;
  const tool =
    typeof given === 'string' ? (agent.tools.find(({ name }) => name === given) ?? missing('tool', given)) : given;
  const blocks = [{ type: 'tool_call', id: 'call', name: tool.name, arguments: stringifyJson(args) }] as const;
  const message: Message = { role: 'assistant', sender: agent.name, receiver: tool.name, blocks };
  const replyStep = `${step}/1`;
  let reply = attempt.journal.find('reply', replyStep);
  if (!reply) {
    checkBudget(scope);
    reply = attempt.journal.add({
      kind: 'reply',
      step: replyStep,
      at: Date.now(),
      message,
      finish: 'stop',
      usage: noUsage,
    } as const);
  }
  const act = toolset(scope, { byName: new Map([[tool.name, tool]]), delegates: new Map() }, runAgent);
  const [result] = await Promise.all(callsAt(replyStep, reply.message).map(act));
  const block = result && resultOf(result);
  return block && { status: block.status, text: block.text };
}
