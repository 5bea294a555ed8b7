import type { RunnableAgent } from '../../core/agent.js';
import { GatewayError } from '../../core/errors.js';
import { isObject, parseJson, stringifyJson } from '../../core/json.js';
import { attachmentsOf, textOf } from '../../core/messages.js';
import type { AgentOutput, AskOptions, Turn } from '../../core/turn.js';
import { outputFormat } from '../../output/output-format.js';
import type { RunAgent, Scope, Task } from './scope.js';
import { catalogOf } from '../toolset/catalog.js';
import { checkBudget } from './budget.js';
import { callTool } from './call-tool.js';
import { outputEntry, runStage, workflowChanged } from './stage.js';
import { patient, Supervisor } from './supervisor.js';

type Custom = NonNullable<RunnableAgent['custom']>;

const modelOnly = {
  custom: undefined,
  tools: [],
  lacksTools: false,
  delegates: [],
  versions: [],
  askUser: false,
  onToolErrors: 'fail',
} as const;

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
  const shape = journal.find('value', path);
  if (shape && shape.value !== custom.shape) throw workflowChanged(agent.name);
  if (!shape && custom.shape) journal.add({ kind: 'value', step: path, at: Date.now(), value: custom.shape });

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
  const odd = (['structured', 'metadata'] as const).find((key) => !isObject(output[key] ?? {}));
  if (odd) throw new GatewayError('workflow_failed', `In ${agent}, a reply's ${odd} is not an object.`);
  if (!outputSchema || output.skipped) return output;
  const text = output.structured ? stringifyJson(output.structured) : output.content;
  const { json, problem } = outputFormat(outputSchema).check(text);
  if (problem) throw new GatewayError('invalid_output', `The answer of ${agent} does not match its schema. ${problem}`);
  return { ...output, structured: parseJson(json) as AgentOutput['structured'] };
}

function turnOf(scope: Scope, task: Task, supervisor: Supervisor, runAgent: RunAgent): Turn {
  const { agent, attempt, signal } = scope;
  const { journal, agents, caller } = attempt;
  const attachments = attachmentsOf(task.message);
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
      return runStage(scope, { ...options, step, agent: asked, input, attachments, history, listen, own }, runAgent);
    });

  return {
    input: textOf(task.message),
    attachments,
    outputSchema: task.outputSchema,
    caller,
    signal,
    ask: stage,
    generate: (name, instructions, input, options) => stage(name, { ...modelOnly, instructions }, input, options),
    stage: (name, reply, options) => stage(name, { custom: { reply, shape: '', asks: [] } }, '', options),
    call(name, tool, args, { required = false } = {}) {
      return supervisor.step(name, async (step) => {
        const found =
          typeof tool === 'string'
            ? (catalogOf(agent, agents, caller).byName.get(tool) ?? missing('tool', tool))
            : tool;
        return callTool(scope, { step, tool: found, args, required }, runAgent);
      });
    },
    step<Value>(name: string, work: () => Promise<Value> | Value) {
      const entry = supervisor.step(name, async (step) => {
        const recorded = journal.find('value', step);
        if (recorded) return recorded;
        const value = asStored(await Promise.race([work(), supervisor.stopped]));
        const added = journal.add({ kind: 'value', step, at: Date.now(), value });
        await journal.flush();
        return added;
      });
      return patient(entry.then(({ value }) => asStored(value) as Value));
    },
    embed: (model, texts) => patient(embed(scope, model, texts)),
  };
}

async function embed(scope: Scope, model: string, texts: readonly string[]): Promise<Float32Array[]> {
  const { attempt, path, signal, span } = scope;
  const embedder = attempt.agents.embedder(model) ?? missing('embedding model', model);
  checkBudget(scope);
  return embedder.embed(texts, {
    signal,
    span,
    onUsage: (usage) => attempt.journal.add({ kind: 'embedding', step: `${path}embedding`, at: Date.now(), usage }),
  });
}

function missing(what: string, name: string): never {
  throw new GatewayError('workflow_failed', `There is no ${what} named ${name}.`);
}
