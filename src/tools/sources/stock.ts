import { setImmediate as nextTick } from 'node:timers/promises';
import { ConfigurationError } from '../../core/errors.js';
import { stringifyJson } from '../../core/json.js';
import type { Tool } from '../../core/tool.js';
import type { ToolBreaker } from '../breaker.js';
import { configuredTool } from '../configured-tool.js';
import { ParameterCompiler } from '../parameters.js';
import { approvalMistakes, type Bind, type Policy } from '../policy.js';
import { bindFields } from './binding.js';
import { suggestAmong } from './names.js';
import type { Operation } from './provider.js';
import { reachable, toJsonSchema } from './schema-graph.js';

/** What the configuration asks of a source. Keys are the source's own names for its operations. */
export interface Order {
  readonly operations?: readonly string[];
  readonly policy: Policy;
  readonly overrides: ReadonlyMap<string, Policy>;
  readonly breaker: ToolBreaker;
}

export interface Skipped {
  readonly operation: string;
  readonly reason: string;
}

/** Where the configuration does not fit the source. The path starts inside its entry. */
export interface Mistake {
  readonly path: readonly PropertyKey[];
  readonly message: string;
}

/** What came of one listing. */
export interface Stock {
  /** By key, which is also their name so far. */
  readonly tools: Map<string, Tool>;
  readonly unusable: Skipped[];
  /** Those that only an allow-list would bring in. */
  readonly withheld: Skipped[];
  readonly mistakes: Mistake[];
}

const maxTools = 2000;
const maxSchemaLength = 128 * 1024;
const maxDescriptionLength = 4096;

export function emptyStock(): Stock {
  return { tools: new Map(), unusable: [], withheld: [], mistakes: [] };
}

class Stocktaking {
  readonly stock = emptyStock();
  private readonly byKey = new Map<string, Operation[]>();
  private readonly matched = new Set<Bind>();
  private readonly fieldNames = new Set<string>();
  private readonly argumentNames = new Set<string>();
  /** Of each tool, with the fields that are bound. */
  private readonly argumentSchemas: object[] = [];
  /** Some tool takes arguments that it does not declare. */
  private open = false;
  // Spring calls a LocalDateTime a `date-time`, and then refuses the offset that the format demands.
  private readonly compiler = new ParameterCompiler({ validateFormats: false });

  constructor(
    private readonly operations: readonly Operation[],
    private readonly order: Order,
  ) {
    for (const operation of operations) {
      for (const key of operation.keys) {
        const namesakes = this.byKey.get(key);
        if (namesakes) namesakes.push(operation);
        else this.byKey.set(key, [operation]);
      }
    }
  }

  /** The operations to build, each with the key that the configuration knows it by. */
  choose(): Map<Operation, string> {
    const { operations: listed, overrides } = this.order;
    const chosen = new Map<Operation, string>();
    for (const [index, key] of (listed ?? [...overrides.keys()]).entries()) {
      const path = listed ? ['operations', index] : ['overrides', key];
      const operation = this.find(key, path);
      if (!operation) continue;
      const other = chosen.get(operation) ?? key;
      if (other !== key) this.mistake(path, `This is the same operation as "${other}". Remove one`);
      else if (!listed && operation.withheld) this.mistake(path, `${operation.withheld}. List it in "operations"`);
      else chosen.set(operation, key);
    }
    // An override whose name is misspelt may be the approval that some tool is now without.
    if (listed || this.stock.mistakes.length) return listed ? chosen : new Map<Operation, string>();

    for (const operation of this.operations) {
      const key = chosen.get(operation) ?? operation.keys.find((one) => this.byKey.get(one)?.length === 1);
      if (operation.withheld) this.stock.withheld.push({ operation: operation.keys[0], reason: operation.withheld });
      else if (key === undefined)
        this.stock.unusable.push({ operation: operation.keys[0], reason: 'It is there twice' });
      else chosen.set(operation, key);
    }
    return chosen;
  }

  add(operation: Operation, key: string): void {
    try {
      const tool = this.build(operation, key);
      if (tool) this.stock.tools.set(key, tool);
    } catch (error) {
      const reason = error instanceof ConfigurationError ? error.message : 'Its definition is malformed or too deep';
      this.stock.unusable.push({ operation: key, reason });
    }
  }

  /** A bind that fits nothing is misspelt, and the field that it meant is in the model's hands. */
  checkBinds(): void {
    if (this.stock.tools.size && !this.allMatched(this.order.policy.bound, [])) this.stock.tools.clear();
  }

  /** The source's own condition has to fit one of its tools. */
  checkApproval(): void {
    if (!this.stock.tools.size || this.open) return;
    if (!this.approvalFits(this.order.policy, [...this.argumentNames], this.argumentSchemas, []))
      this.stock.tools.clear();
  }

  private find(key: string, path: Mistake['path']): Operation | undefined {
    const found = this.byKey.get(key) ?? [];
    const [first] = found;
    if (!first) {
      const usual = this.operations.map(({ keys }) => (key.includes('/') ? keys.at(-1) : keys[0]) ?? '');
      this.mistake(path, `The source has no operation "${key}". ${suggestAmong(key, usual)}`);
      return undefined;
    }
    const family = key === first.keys[0] ? first.family : undefined;
    const namesakes = new Set([...found, ...this.operations.filter((one) => family && one.family === family)]);
    if (namesakes.size === 1) return first;
    const choices = [...namesakes].map(({ keys }) => keys.at(-1)).join(', ');
    this.mistake(path, `The source has more than one "${family ?? key}". Write one of: ${choices}`);
    return undefined;
  }

  private build(operation: Operation, key: string): Tool | undefined {
    const own = this.order.overrides.get(key);
    const policy = own ?? this.order.policy;
    const signature = operation.signature();
    const nested = [...reachable(signature.fields.map(({ schema }) => schema))];
    for (const { name } of signature.fields) this.fieldNames.add(name);
    for (const name of nested.flatMap(({ properties = {} }) => Object.keys(properties))) this.fieldNames.add(name);

    // A copy, since binding takes fields out of the schemas.
    const reads = [policy, this.order.policy].some(({ approvalPaths }) =>
      approvalPaths.some(({ length }) => length > 2),
    );
    const declared = reads
      ? structuredClone(signature.fields.map(({ argument, schema }) => [argument, schema] as const))
      : [];
    const whole = { properties: Object.fromEntries(declared) };
    this.argumentSchemas.push(whole);

    const binds = [...(own?.bound ?? []), ...this.order.policy.bound];
    const { fields, bound, bindNested, matched } = bindFields(signature.fields, binds);
    const shadowed = binds.filter(([name]) => [...matched].some(([other]) => other === name));
    for (const bind of shadowed) this.matched.add(bind);
    if (!this.allMatched(own?.bound ?? [], ['overrides', key])) return undefined;

    const names = [...fields.map(({ argument }) => argument), ...bound.map(([name]) => name)];
    for (const name of names) this.argumentNames.add(name);
    if (signature.open) this.open = true;
    else if (own && !this.approvalFits(own, names, [whole], ['overrides', key])) return undefined;

    const required = fields.filter((field) => field.required).map(({ argument }) => argument);
    const schema = toJsonSchema({
      type: 'object',
      properties: Object.fromEntries(fields.map(({ argument, schema }) => [argument, schema])),
      ...(required.length > 0 && { required }),
      additionalProperties: signature.open ?? false,
    });
    if (stringifyJson(schema).length > maxSchemaLength) {
      throw new ConfigurationError(`Its schema is longer than ${maxSchemaLength} characters`);
    }
    const effect = policy.effect ?? operation.effect;
    const tool = configuredTool({
      ...policy,
      name: key,
      description: policy.description ?? operation.description.slice(0, maxDescriptionLength).toWellFormed(),
      effect,
      parameters: this.compiler.compile(schema, []),
      bound,
      bindNested,
      backend: this.order.breaker.guard(signature.backend(effect)),
    });
    // The source checks the caller once for all of its tools.
    return { ...tool, checkCaller: () => undefined };
  }

  private allMatched(binds: readonly Bind[], path: Mistake['path']): boolean {
    const idle = binds.filter((bind) => !this.matched.has(bind));
    for (const [name] of idle) {
      this.mistake([...path, 'bind', name], `No field has this name. ${suggestAmong(name, [...this.fieldNames])}`);
    }
    return !idle.length;
  }

  private approvalFits(
    policy: Policy,
    names: readonly string[],
    schemas: readonly object[],
    path: Mistake['path'],
  ): boolean {
    const messages = approvalMistakes(policy, names, schemas);
    for (const message of messages) this.mistake([...path, 'approval'], message);
    return !messages.length;
  }

  private mistake(path: Mistake['path'], message: string): void {
    this.stock.mistakes.push({ path, message });
  }
}

/** Makes tools of the chosen operations. Other work goes on between two of them. */
export async function takeStock(operations: readonly Operation[], order: Order, signal: AbortSignal): Promise<Stock> {
  const stocktaking = new Stocktaking(operations, order);
  const chosen = stocktaking.choose();
  if (chosen.size > maxTools) {
    throw new ConfigurationError(`It has more than ${maxTools} tools. List those that agents need in "operations"`);
  }
  for (const [operation, key] of chosen) {
    await nextTick(undefined, { signal });
    stocktaking.add(operation, key);
  }
  stocktaking.checkBinds();
  stocktaking.checkApproval();
  return stocktaking.stock;
}
