import { formatPath } from '../../config/problems.js';
import type { ToolSettings } from '../../config/tool-schema.js';
import { ConfigurationError } from '../../core/errors.js';
import type { Caller, Effect, Tool } from '../../core/tool.js';
import { Routine } from '../../resilience/routine.js';
import { waitAtMost } from '../../resilience/waiting.js';
import type { ToolBreaker } from '../breaker.js';
import { ObservedFailure } from '../failures.js';
import type { HeaderSet } from '../http/header-template.js';
import type { Place } from '../place.js';
import { compilePolicy, type Policy } from '../policy.js';
import type { Claim, ToolNames } from './names.js';
import type { Provider } from './provider.js';
import { emptyStock, type Order, type Skipped, takeStock } from './stock.js';

export interface SourceParts {
  readonly name: string;
  readonly kind: string;
  readonly entry: ToolSettings;
  readonly place: Place;
  readonly headers: HeaderSet;
  readonly provider: Provider;
  readonly breaker: ToolBreaker;
}

export interface SourceReport {
  readonly name: string;
  /** `openapi`, `mcp` or `a2a`. */
  readonly kind: string;
  /** Whether the latest load succeeded. If not, `error` says why, and the tools are those of an earlier one. */
  readonly reached: boolean;
  readonly error?: string;
  readonly tools: readonly { readonly name: string; readonly operation: string; readonly effect: Effect }[];
  readonly skipped: readonly Skipped[];
  /** Where the configuration does not fit what the source offers. */
  readonly mistakes: readonly string[];
}

export type CallerCheck = (caller: Caller) => unknown;

const loadTimeoutMs = 30_000;
const defaultRefreshMs = 5 * 60_000;
const defaultStartupWaitMs = 3000;
const retry = { firstMs: 500, maxMs: 10_000 };

/** Only messages that are known to hold no secret. */
function reasonOf(error: unknown): string {
  if (error instanceof ConfigurationError) return error.message;
  if (error instanceof ObservedFailure) return ((error.cause ?? error) as Error).message;
  return `Loading it failed with ${error instanceof Error ? error.name : 'an error'}`;
}

/** An entry of `tools:` that stands for many tools. It keeps them up to date, and keeps them while it is down. */
export class Source {
  readonly name: string;
  stock = emptyStock();
  /** Named, by key. */
  tools: ReadonlyMap<string, Tool> = new Map();
  /** What the stock came from. */
  listing?: string;
  readonly loads: Routine;
  private readonly closing = new AbortController();
  /** The source has answered, and its tools are being made. */
  private building = false;
  private onLoaded?: () => void;

  private constructor(
    readonly parts: SourceParts,
    private readonly order: Order,
  ) {
    const { name, entry, provider } = parts;
    this.name = name;
    const everyMs = provider.local ? undefined : (entry.refresh ?? defaultRefreshMs);
    this.loads = new Routine({ everyMs, retry, work: () => this.load(), afterRound: () => this.onLoaded?.() });
    provider.onChange = () => this.loads.hurry();
  }

  static async create(parts: SourceParts): Promise<Source> {
    const { name, entry, place, breaker } = parts;
    const policy = await compilePolicy(name, entry, place);
    const overrides = new Map<string, Policy>();
    for (const [key, settings] of Object.entries(entry.overrides ?? {})) {
      overrides.set(key, await compilePolicy(key, settings, place.at('overrides', key), policy));
    }
    return new Source(parts, { operations: entry.operations, policy, overrides, breaker });
  }

  /** The keys that the configuration names, which are known while the source is down. */
  get configuredKeys(): readonly string[] {
    return [...new Set(this.order.operations ?? this.order.overrides.keys())];
  }

  claim(key: string): Claim {
    return { source: this.name, key, wanted: this.parts.entry.overrides?.[key]?.name ?? key };
  }

  /** What a request must hold for one tool, or for all. It follows from the configuration alone. */
  callerChecks(key?: string): CallerCheck[] {
    const { policy, overrides } = this.order;
    const policies = [policy, ...(key === undefined ? overrides.values() : [overrides.get(key)])];
    return [this.parts.headers.render, ...policies.flatMap((one) => one?.bound ?? []).map(([, read]) => read)];
  }

  /** Resolves when the first load has ended, or when the source has not answered within `startup_wait`. */
  async start(onLoaded: () => void): Promise<void> {
    const { provider, entry } = this.parts;
    this.onLoaded = onLoaded;
    const { round } = this.loads.start();
    await waitAtMost(entry.startup_wait ?? defaultStartupWaitMs, round);
    if (provider.local || this.building) await round;
  }

  async restock(listing: string): Promise<void> {
    if (listing === this.listing) return;
    this.stock = await takeStock(this.parts.provider.operations(listing), this.order, this.closing.signal);
    this.listing = listing;
  }

  /** Offers the stock under the names that it was given. */
  publish(names: ToolNames): void {
    const named = new Map<string, Tool>();
    for (const [key, tool] of this.stock.tools) {
      const name = names.of(this.name, key);
      if (name) named.set(key, { ...tool, name });
      else this.stock.unusable.push({ operation: key, reason: 'Another tool has its name' });
    }
    this.tools = named;
  }

  report(): SourceReport {
    const { name, stock } = this;
    const error = this.loads.reason;
    return {
      name,
      kind: this.parts.kind,
      reached: this.listing !== undefined && error === undefined,
      error,
      tools: [...this.tools].map(([operation, tool]) => ({ name: tool.name, operation, effect: tool.effect })),
      skipped: [...stock.unusable, ...stock.withheld],
      mistakes: stock.mistakes.map(({ path, message }) => `${formatPath(['tools', name, ...path])}: ${message}`),
    };
  }

  async close(): Promise<void> {
    this.closing.abort();
    this.loads.stop();
    await Promise.all([this.parts.provider.close?.(), this.loads.round]);
  }

  private async load(): Promise<void> {
    try {
      const listing = await this.list();
      this.building = true;
      await this.restock(listing);
    } catch (cause) {
      throw new Error(reasonOf(cause), { cause });
    } finally {
      this.building = false;
    }
  }

  private async list(): Promise<string> {
    const attempt = new AbortController();
    const stop = (): void => attempt.abort();
    const timer = setTimeout(stop, loadTimeoutMs);
    this.closing.signal.addEventListener('abort', stop);
    try {
      return await this.parts.provider.list(attempt.signal);
    } catch (error) {
      throw attempt.signal.aborted
        ? new ConfigurationError(`It did not answer within ${loadTimeoutMs / 1000}s`)
        : error;
    } finally {
      clearTimeout(timer);
      this.closing.signal.removeEventListener('abort', stop);
    }
  }
}
