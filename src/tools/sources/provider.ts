import type { ToolSettings } from '../../config/tool-schema.js';
import type { Effect } from '../../core/tool.js';
import type { Backend } from '../backend.js';
import type { HeaderSet } from '../http/header-template.js';
import type { HttpClient } from '../http/http-client.js';
import type { Schema } from './schema-reader.js';

/** One argument of an operation. */
export interface Field {
  /** What the model calls it. */
  readonly argument: string;
  /** What the service calls it. */
  readonly name: string;
  /** Where it goes, for a `bind` such as `path.id`. */
  readonly location?: string;
  readonly required: boolean;
  /** From a `SchemaReader`. */
  readonly schema: Schema;
}

export interface Signature {
  readonly fields: readonly Field[];
  /** Whether it takes arguments beyond its fields. */
  readonly open?: boolean;
  backend(effect: Effect): Backend;
}

/** Something that a source offers and that can become a tool. */
export interface Operation {
  /** What the configuration may call it. The first is the usual one. */
  readonly keys: readonly [string, ...string[]];
  /** Set where the first key may have been another operation's before: the name that those operations share. */
  readonly family?: string;
  readonly description: string;
  /** Unless one is configured. */
  readonly effect: Effect;
  /** Why it becomes a tool only when `operations` lists it. */
  readonly withheld?: string;
  /** Throws a `ConfigurationError` when it cannot be a tool. */
  signature(): Signature;
}

/** All that a kind of source does. Choosing, binding, naming, retrying and the breaker are the same for all. */
export interface Provider {
  /** A local file is read once, and whatever is wrong with it stops start-up. */
  readonly local: boolean;
  /** Called by the provider when a new listing may differ. */
  onChange?: () => void;
  /**
   * What the source offers, as a text that is the same for as long as its operations are. Throws a
   * `ConfigurationError` or an `ObservedFailure`, whose message or cause is fit for the log.
   */
  list(signal: AbortSignal): Promise<string>;
  /** Throws a `ConfigurationError` when the listing is unusable. */
  operations(listing: string): Operation[];
  close?(): Promise<void>;
}

export interface ProviderSupplies {
  /** Of the entry. */
  readonly name: string;
  readonly entry: ToolSettings;
  readonly headers: HeaderSet;
  readonly client: HttpClient;
  /** What the configuration's paths are relative to. */
  readonly directory: string;
}

export type OpenProvider = (supplies: ProviderSupplies) => Provider;
