import { GatewayError } from '../core/errors.js';
import { stringifyJson } from '../core/json.js';
import type { AgentOutput, AskOptions, Turn } from '../core/turn.js';

/** What later nodes know of a node. */
export interface NodeResult {
  readonly status: 'completed' | 'skipped' | 'failed';
  readonly content: string;
  readonly structured: Readonly<Record<string, unknown>> | null;
  readonly metadata: Readonly<Record<string, unknown>>;
  readonly error: string | null;
}

/** What a node's expressions and functions see. `steps` holds only the nodes that it depends on, however remotely. */
export interface NodeVariables {
  readonly input: string;
  readonly steps: Readonly<Record<string, NodeResult>>;
  readonly metadata: Readonly<Record<string, unknown>>;
  readonly user_id: string | null;
  /** In a `for_each`. */
  readonly item?: unknown;
  readonly index?: number;
  /** In `stop_when`: the node that has just finished. */
  readonly output?: NodeResult;
}

export type Evaluate = (variables: NodeVariables) => unknown;

export interface Node {
  readonly name: string;
  readonly needs: readonly string[];
  readonly ancestors: readonly string[];
  readonly when?: Evaluate;
  readonly forEach?: Evaluate;
  readonly concurrency: number;
  readonly onError: 'fail' | 'continue' | 'skip';
  /** No node depends on it. */
  readonly last: boolean;
  /** Does the node's work as one step of that name. */
  run(turn: Turn, name: string, variables: NodeVariables, options: AskOptions): Promise<AgentOutput>;
}

export const skipped: NodeResult = { status: 'skipped', content: '', structured: null, metadata: {}, error: null };

export function resultOf({ content, structured, metadata, skipped: wasSkipped }: AgentOutput): NodeResult {
  if (wasSkipped) return skipped;
  return { status: 'completed', content, structured: structured ?? null, metadata: metadata ?? {}, error: null };
}

export function failure(error: unknown): NodeResult {
  return { ...skipped, status: 'failed', error: GatewayError.from(error).error };
}

export function textOfValue(value: unknown): string {
  return typeof value === 'string' ? value : stringifyJson(value ?? null);
}

export function labelled(label: string, { status, content, error }: NodeResult): string {
  return status === 'failed' ? `[${label} failed: ${error ?? ''}]` : `[${label}]\n${content}`;
}
