import type { dialectNames, ModelSettings } from '../../config/model-schema.js';

type PresetName = (typeof dialectNames)[number];
type Switches = Required<Omit<ModelSettings['dialect'], 'preset'>>;

/** How one upstream departs from the others. docs/models.md explains each switch. */
export interface Dialect extends Switches {
  /** For spans, as the GenAI conventions spell it. */
  readonly provider: string;
  readonly contextWindow: number;
  readonly truncatesSilently: boolean;
}

/** Only what nearly every compatible server takes. */
const generic: Dialect = {
  provider: 'openai_compatible',
  contextWindow: 128_000,
  truncatesSilently: false,
  max_tokens_field: 'max_tokens',
  always_stream: false,
  stream_usage: true,
  empty_content: 'empty_string',
  echo_reasoning: false,
  reasoning_placeholder: ' ',
  signature_placeholder: '',
  think_tags: 'leading',
  strict_turns: true,
  short_call_ids: false,
  tool_calls_in_text: false,
  json_schema: 'never',
  media: 'openai',
};

const openai: Partial<Dialect> = {
  max_tokens_field: 'max_completion_tokens',
  empty_content: 'null_value',
  think_tags: 'off',
  strict_turns: false,
  json_schema: 'always',
};

// A server that enforces a schema by a grammar would never let the model call a tool.
const grammar: Partial<Dialect> = { json_schema: 'without_tools' };

const presets: Record<PresetName, Partial<Dialect> & { readonly host?: RegExp }> = {
  generic: {},
  openai: { ...openai, host: /(^|\.)api\.openai\.com$/ },
  azure: { ...openai, host: /\.openai\.azure\.com$/, provider: 'azure.ai.openai' },
  // Some of its models think only when they stream.
  dashscope: { host: /(^dashscope[\w-]*|\.maas)\.aliyuncs\.com$/, always_stream: true, media: 'dashscope' },
  deepseek: { host: /^api\.deepseek\.com$/, echo_reasoning: true },
  kimi: { host: /^api\.(moonshot\.(cn|ai)|kimi\.com)$/, provider: 'moonshot_ai', echo_reasoning: true },
  gemini: {
    ...grammar,
    host: /^generativelanguage\.googleapis\.com$/,
    provider: 'gcp.gemini',
    empty_content: 'null_value',
    signature_placeholder: 'skip_thought_signature_validator',
  },
  groq: { host: /^api\.groq\.com$/, max_tokens_field: 'max_completion_tokens' },
  mistral: { ...grammar, host: /\.mistral\.ai$/, provider: 'mistral_ai', stream_usage: false, short_call_ids: true },
  cerebras: { host: /^api\.cerebras\.ai$/, max_tokens_field: 'max_completion_tokens' },
  openrouter: { host: /^openrouter\.ai$/, empty_content: 'null_value' },
  vllm: grammar,
  ollama: { ...grammar, host: /:11434$/, contextWindow: 4096, truncatesSilently: true },
  llamacpp: grammar,
};

export function resolveDialect({ base_url, dialect: { preset, ...switches } }: ModelSettings): Dialect {
  const { host } = new URL(base_url);
  const name = preset ?? (Object.keys(presets) as PresetName[]).find((key) => presets[key].host?.test(host));
  const named = name && name !== 'generic' ? { provider: name, ...presets[name] } : {};
  return { ...generic, ...named, ...switches };
}
