import { z } from 'zod';
import { choice, text } from './fields.js';
import { size } from './media-schema.js';
import { modelSchema } from './model-schema.js';
import { count, timeout } from './values.js';

const builtin = choice(
  'generate_image',
  'speech_to_text',
  'text_to_speech',
  'crop_image',
  'read_image_text',
  'execute_python',
);

const api = choice('openai', 'wanx', 'wanx_multimodal', 'paraformer', 'qwen_asr', 'cosyvoice');

/** The tools that call a service, and the APIs that each speaks. */
const apisOf: Partial<Record<BuiltinName, readonly z.output<typeof api>[]>> = {
  generate_image: ['openai', 'wanx', 'wanx_multimodal'],
  speech_to_text: ['openai', 'paraformer', 'qwen_asr'],
  text_to_speech: ['openai', 'cosyvoice'],
};

const service = z.strictObject({
  api: api.default('openai'),
  base_url: modelSchema.shape.base_url,
  api_key: modelSchema.shape.api_key,
  headers: modelSchema.shape.headers,
  model: modelSchema.shape.model,
  voice: text.optional().describe('Of text_to_speech.'),
  max_images: count.pipe(z.number().max(4)).optional().describe('That one call of generate_image may make.'),
  params: z.record(z.string(), z.unknown()).default({}).describe('Sent with every request as they are.'),
});

export const sandboxSchema = z.strictObject({
  time: timeout.prefault('10s').describe('Of one program.'),
  memory: size.prefault('64MB').describe("Of one program's data."),
  output: count.default(4000).describe('Characters of stdout, and of stderr, that are kept.'),
  concurrency: count.default(2).describe('Programs at once, per replica.'),
});

/** The keys of an entry of `tools:` that only built-in tools take. */
export const builtinFields = {
  builtin: builtin.optional().describe('A tool that comes with the gateway.'),
  service: service.optional().describe('Where a built-in tool has images or speech made, or speech written out.'),
  sandbox: sandboxSchema.optional().describe('The limits of execute_python.'),
};

export type BuiltinName = z.output<typeof builtin>;
export type ServiceSettings = z.output<typeof service>;
export type SandboxSettings = z.output<typeof sandboxSchema>;

type Report = (path: string[], message: string) => void;

function checkService(name: BuiltinName, { api, voice, max_images, params }: ServiceSettings, report: Report): void {
  const apis = apisOf[name];
  if (!apis) return report([], `${name} calls no service. Remove this`);
  if (!apis.includes(api)) report(['api'], `With ${name}, write one of: ${apis.join(', ')}`);
  if (name === 'text_to_speech' && !voice) report(['voice'], 'This is required. Add it');
  if (name !== 'text_to_speech' && voice) report(['voice'], 'This goes with text_to_speech. Remove it');
  if (name !== 'generate_image' && max_images) report(['max_images'], 'This goes with generate_image. Remove it');
  for (const key of ['model', 'voice', 'n', 'stream', 'stream_format'].filter((own) => own in params)) {
    report(['params', key], 'The gateway decides this. Remove it, or set "model", "voice" or "max_images" instead');
  }
  if ((params.response_format ?? params.format) === 'pcm') {
    report(['params'], 'Bare PCM is no audio file that a caller could play. Choose wav');
  }
  if (name === 'speech_to_text' && 'response_format' in params) {
    report(['params', 'response_format'], 'The gateway asks for json. Remove this');
  }
}

export function checkBuiltin(
  entry: { builtin?: BuiltinName; service?: ServiceSettings; sandbox?: SandboxSettings; timeout?: number },
  report: Report,
): void {
  const { builtin: name, service, sandbox } = entry;
  if (!name) return;
  if (service) checkService(name, service, (path, message) => report(['service', ...path], message));
  else if (apisOf[name]) report(['service'], 'This is required. Add it, with base_url and model');

  if (name !== 'execute_python') {
    if (sandbox) report(['sandbox'], 'This goes with execute_python. Remove it');
  } else if ((entry.timeout ?? Infinity) <= (sandbox ?? sandboxSchema.parse({})).time) {
    report(['timeout'], 'This must be longer than sandbox.time, which limits the program. Raise it or lower that');
  }
}
