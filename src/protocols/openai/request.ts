import { isDeepStrictEqual } from 'node:util';
import { GatewayError } from '../../core/errors.js';
import { isObject } from '../../core/json.js';
import type { OutputSchema } from '../../core/turn.js';
import { schemaProblem } from '../../output/output-format.js';
import type { Guidance } from '../../runs/journal/guidance.js';
import { idRule, metadataRule, type Rule, schemaRule } from '../../runs/asking/query-rules.js';
import { ParameterError } from './errors.js';
import { type Conversation, conversationOf, isEmpty } from './messages.js';

export interface ChatRequest extends Pick<Conversation, 'history' | 'content' | 'attachments'> {
  readonly model: string;
  readonly user?: string;
  readonly metadata?: Record<string, unknown>;
  readonly outputSchema?: OutputSchema;
  readonly guidance?: Guidance;
  readonly stream: boolean;
  readonly includeUsage: boolean;
}

function rule(holds: (value: unknown) => boolean, problem: string): Rule {
  return (value) => (holds(value) ? undefined : problem);
}

const within = (least: number, most: number): Rule =>
  rule((value) => typeof value === 'number' && value >= least && value <= most, `must be from ${least} to ${most}`);
const only = (allowed: readonly unknown[], why: string): Rule =>
  rule((value) => allowed.includes(value), `can only be ${allowed.join(' or ')}: ${why}`);
const isStop = (value: unknown): boolean => typeof value === 'string' && value.length <= 256;
const flag = rule((value) => typeof value === 'boolean', 'must be true or false');
const tokens = rule((value) => Number.isSafeInteger(value) && Number(value) > 0, 'must be a whole number above 0');
const ownTools = 'an agent runs its own tools, and cannot call those of a client';
const noTools = rule(isEmpty, `must be empty: ${ownTools}`);

/** They go to the agent's model as they are. */
const samplingRules = new Map<string, Rule>([
  ['temperature', within(0, 2)],
  ['top_p', within(0, 1)],
  ['frequency_penalty', within(-2, 2)],
  ['presence_penalty', within(-2, 2)],
  ['seed', rule((value) => typeof value === 'bigint' || Number.isSafeInteger(value), 'must be a whole number')],
  [
    'stop',
    rule(
      (value) => isStop(value) || (Array.isArray(value) && value.length <= 4 && value.every(isStop)),
      'must be up to 4 texts of up to 256 characters',
    ),
  ],
]);

const rules = new Map<string, Rule>([
  ...samplingRules,
  ['model', idRule],
  ['messages', () => undefined],
  ['user', idRule],
  ['metadata', metadataRule],
  ['response_format', rule(isObject, 'must be an object')],
  ['max_tokens', tokens],
  ['max_completion_tokens', tokens],
  ['stream', flag],
  ['stream_options', rule(isObject, 'must be an object')],
  // Taken only with the value that asks for nothing, which frameworks send by default.
  ['n', only([1], 'an agent answers once')],
  ['tools', noTools],
  ['functions', noTools],
  ['tool_choice', only(['auto'], ownTools)],
  ['parallel_tool_calls', only([true], 'an agent decides that for its own tools')],
  ['logprobs', only([false], 'an answer comes from several model calls')],
  ['logit_bias', rule(isEmpty, "must be empty: it names tokens of one model, and an agent's may change")],
  ['store', only([false], 'there are no stored completions. GET /runs lists the runs')],
  ['service_tier', only(['auto', 'default'], 'there is one tier')],
  ['modalities', rule((value) => isDeepStrictEqual([value].flat(), ['text']), 'can only be ["text"]')],
]);

function check(param: string, problem: string | undefined): void {
  if (problem) throw new ParameterError(param, problem);
}

function schemaOf(format: unknown): OutputSchema | undefined {
  if (!isObject(format) || format.type === 'text') return undefined;
  if (format.type === 'json_object') return { type: 'object' };
  if (format.type !== 'json_schema') check('response_format.type', 'must be text, json_object or json_schema');
  const { schema, description } = isObject(format.json_schema) ? format.json_schema : ({} as Record<string, unknown>);
  const described = (isObject(schema) && description ? { description, ...schema } : schema) as OutputSchema;
  check('response_format.json_schema.schema', schemaRule(described) ?? schemaProblem(described));
  return described;
}

function includesUsage(options: unknown): boolean {
  if (!isObject(options)) return false;
  for (const [name, value] of Object.entries(options)) {
    const problem = name === 'include_usage' ? flag(value ?? false) : value ? 'is not supported' : undefined;
    check(`stream_options.${name.slice(0, 100)}`, problem);
  }
  return options.include_usage === true;
}

/** Whatever the gateway cannot honour is refused by name. `null` means absent. */
export function readRequest(body: unknown, maxAttachments: number): ChatRequest {
  if (!isObject(body)) {
    throw new GatewayError(
      'invalid_request',
      'The body must be a JSON object, sent as Content-Type: application/json.',
    );
  }
  let sampling: Record<string, unknown> | undefined;
  for (const [name, value] of Object.entries(body)) {
    if (value === null) continue;
    const problemOf = rules.get(name);
    check(name.slice(0, 100), problemOf ? problemOf(value) : 'is not supported. Leave it out');
    if (samplingRules.has(name) && !isEmpty(value)) (sampling ??= {})[name] = value;
  }
  if (typeof body.model !== 'string') throw new ParameterError('model', 'is required. GET /v1/models lists the agents');
  const { instructions, history, content, attachments } = conversationOf(body.messages, maxAttachments);
  const limits = [body.max_tokens, body.max_completion_tokens].filter((limit) => typeof limit === 'number');
  const maxOutputTokens = limits.length > 0 ? Math.min(...limits) : undefined;
  return {
    model: body.model,
    user: (body.user ?? undefined) as ChatRequest['user'],
    metadata: (body.metadata ?? undefined) as ChatRequest['metadata'],
    outputSchema: schemaOf(body.response_format),
    guidance: (instructions ?? sampling ?? maxOutputTokens) ? { instructions, sampling, maxOutputTokens } : undefined,
    history,
    content,
    attachments,
    stream: body.stream === true,
    includeUsage: includesUsage(body.stream_options),
  };
}
