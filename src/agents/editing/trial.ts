import { Document, visit } from 'yaml';
import { agentSchema } from '../../config/agent-schema.js';
import { check } from '../../config/check.js';
import { name as nameSchema } from '../../config/fields.js';
import { formatPath, type Path, Problems } from '../../config/problems.js';
import { mapTexts } from '../../config/variables.js';
import { GatewayError } from '../../core/errors.js';
import { stringifyJson } from '../../core/json.js';
import { buildAgent, type Supplies } from '../builder.js';
import { checkNesting, checkPrices } from '../collaboration.js';
import { type Draft, draftFromFile } from '../drafts.js';
import { nodesOfPipeline } from '../workflows.js';
import { variablesOf } from './written.js';

export interface Edit {
  readonly name: string;
  readonly definition: Record<string, unknown>;
  readonly based_on?: string;
}

export interface ProblemView {
  readonly node: string | null;
  readonly path: string;
  readonly message: string;
}

export interface CheckView {
  readonly valid: boolean;
  readonly problems: ProblemView[];
  readonly unchecked: ProblemView[];
  readonly yaml: string;
}

const maxNodes = 200;
const maxLength = 128 * 1024;
const maxProblems = 100;

class Enough extends Error {}

/** Keeps each problem's path, where start-up keeps a line. */
class Findings extends Problems {
  readonly found = new Map<string, readonly [Path, string]>();
  private readonly paths = new Map<string, Path>();

  readonly locate = (path: Path): string => {
    const place = JSON.stringify(path);
    this.paths.set(place, path);
    return place;
  };

  readonly report = (path: Path, message: string): void => this.add(this.locate(path), message);

  /** A place in another agent has no path in this one. */
  override add(place: string, message: string): void {
    this.found.set(place + message, [this.paths.get(place) ?? [], message]);
    if (this.found.size >= maxProblems) throw new Enough();
  }
}

function nodeAt([section, key, seat]: Path, { pipeline }: Edit['definition']): string | null {
  if (section === 'graph' && typeof key === 'string') return key;
  if (section === 'debate' && key === 'judge') return 'judge';
  if (section === 'debate' && typeof seat === 'number') return `speaker-${seat + 1}`;
  if (section !== 'pipeline' || !Array.isArray(pipeline) || typeof key !== 'number') return null;
  return Object.keys(nodesOfPipeline(pipeline.map((agent) => (typeof agent === 'string' ? agent : ''))))[key] ?? null;
}

function checkSize({ definition }: Edit): void {
  const refuse = (limit: string): never => {
    throw new GatewayError('invalid_request', `definition ${limit}.`);
  };
  mapTexts(definition, String, () => refuse('is nested too deeply'));
  if (stringifyJson(definition).length > maxLength) refuse(`is longer than ${maxLength} characters`);
  if (Object.keys(definition.graph ?? definition.pipeline ?? {}).length > maxNodes)
    refuse(`has more than ${maxNodes} nodes`);
}

/** Does to one agent what start-up does to each, as if it stood in gateway.yaml in place of its namesake. */
async function build(name: string, entry: unknown, supplies: Supplies, problems: Findings): Promise<Draft | undefined> {
  const { settings, models } = supplies;
  check(nameSchema, name, (_path, message) => problems.report(['name'], message));
  const namesake = supplies.drafts.find((draft) => draft.name === name)?.options;
  if (
    namesake &&
    !(Object.hasOwn(settings.file.agents, name) && (namesake.graph ?? namesake.pipeline ?? namesake.debate))
  )
    problems.report(['name'], 'Another agent has this name. Choose another');
  const options = check(agentSchema, entry, problems.report);
  if (!options) return undefined;
  // Any other kind of agent would have its files read.
  if (!options.graph && !options.pipeline && !options.debate) {
    problems.report([], 'Give a pipeline, a graph or a debate');
    return undefined;
  }
  const draft = draftFromFile(name, options, { ...settings, locate: (path) => problems.locate(path.slice(2)) });
  const drafts = [...supplies.drafts.filter((other) => other.name !== name), draft];
  checkNesting(drafts, problems);
  checkPrices(drafts, settings.file.models, models.names[0], problems);
  await buildAgent(draft, { ...supplies, drafts, agentNames: drafts.map((one) => one.name), problems, trial: true });
  return draft;
}

function modulesOf({ options: { graph = {}, debate } }: Draft): [Path, unknown][] {
  const all: [Path, unknown][] = Object.entries(graph).map(([name, node]) => [
    ['graph', name, 'function'],
    node.function,
  ]);
  all.push([['debate', 'convergence', 'function'], debate?.convergence.function]);
  return all.filter(([, module]) => module);
}

function yamlOf(name: string, entry: unknown): string {
  const document = new Document({ agents: { [name]: entry } });
  visit(document, {
    Seq(_key, list) {
      list.flow = list.items.every((item) => /^[\w-]+$/.test(String(item)));
    },
    Scalar(_key, scalar) {
      if (scalar.value === '<<') scalar.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false, blockQuote: false });
}

/** Checks an edited workflow and writes it as YAML. It changes nothing, and reads no file. */
export async function checkWorkflow(edit: Edit, supplies: Supplies): Promise<CheckView> {
  checkSize(edit);
  const { name, definition } = edit;
  const isVariable = variablesOf(supplies.settings, edit.based_on);
  const secret = new Set<string>();
  const entry = mapTexts(definition, (text, path) => {
    if (!isVariable(text, path)) return text;
    // `needs: a` is reported as `needs[0]`.
    secret.add(String(path)).add(String([...path, 0]));
    return supplies.settings.written.expand(text);
  });
  const findings = new Findings();
  const draft = await build(name, entry, supplies, findings).catch((error: unknown) => {
    if (error instanceof RangeError) throw new GatewayError('invalid_request', 'An expression is nested too deeply.');
    if (!(error instanceof Enough)) throw error;
  });
  const view = (path: Path, message: string): ProblemView => ({
    node: nodeAt(path, definition),
    path: formatPath(path),
    message: secret.has(String(path)) ? 'With its variable filled in, this no longer fits the workflow' : message,
  });
  const loaded = supplies.drafts.flatMap(modulesOf).map(([, module]) => module);
  const unloaded = (draft ? modulesOf(draft) : []).filter(([, module]) => !loaded.includes(module));
  const escaped = mapTexts(definition, (text, path) =>
    isVariable(text, path) ? text : text.replaceAll('${', () => '$${'),
  );
  return {
    valid: findings.found.size === 0,
    problems: Array.from(findings.found.values(), ([path, message]) => view(path, message)),
    unchecked: unloaded.map(([path]) => view(path, 'This module is not loaded here. Start-up will check it')),
    yaml: yamlOf(name, escaped),
  };
}
