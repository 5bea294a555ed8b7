import { z } from 'zod';
import type { Media } from '../../core/media.js';
import { ToolError } from '../../core/tool.js';
import type { Builtin, BuiltinParts } from '../builtin.js';
import { ObservedFailure } from '../failures.js';
import { runTask } from './dashscope-task.js';
import { type Call, read, Service } from './service.js';

const maxDataUrlBytes = 10 * 1024 * 1024;

const openAiReply = z.object({ text: z.string() });
const choice = z.object({ finish_reason: z.string().nullish(), message: z.object({ content: z.string() }) });
const chatReply = z.object({ choices: z.tuple([choice], choice) });
const transcription = z.object({ transcripts: z.array(z.object({ text: z.string() })) });

/** Services tell a file's format by its extension. The name that the user gave it stays here. */
function fileName({ mediaType }: Media): string {
  return mediaType === 'audio/mpeg' ? 'audio.mp3' : `audio.${/\/(?:x-|vnd\.)?(\w+)/.exec(mediaType)?.[1] ?? 'bin'}`;
}

async function openAi(service: Service, media: Media, call: Call): Promise<string> {
  const { model, params } = service.settings;
  const body = new FormData();
  for (const [key, value] of Object.entries<unknown>({ ...params, model, response_format: 'json' })) {
    for (const item of [value].flat()) {
      body.append(Array.isArray(value) ? `${key}[]` : key, typeof item === 'string' ? item : JSON.stringify(item));
    }
  }
  body.append('file', new Blob([media.bytes], { type: media.mediaType }), fileName(media));
  return read(openAiReply, await service.order({ path: '/audio/transcriptions', body }, call)).text;
}

async function qwenAsr(service: Service, { mediaType, bytes }: Media, call: Call): Promise<string> {
  const { model, params } = service.settings;
  const data = `data:${mediaType};base64,${bytes.toString('base64')}`;
  if (data.length > maxDataUrlBytes) throw new ToolError('The audio is over the 7.5 MB that this service takes.');
  const messages = [{ role: 'user', content: [{ type: 'input_audio', input_audio: { data } }] }];
  const body = { ...params, model, messages };
  const reply = await service.order({ path: '/compatible-mode/v1/chat/completions', body }, call);
  const [{ finish_reason: finish, message }] = read(chatReply, reply).choices;
  if (finish === 'length') throw new ObservedFailure('The audio is too long for this service to write out in full.');
  return message.content;
}

async function paraformer(service: Service, address: string, call: Call): Promise<string> {
  const { model, params } = service.settings;
  // The parser adds the percent-encoding that the service insists on.
  const url = URL.parse(address);
  if (!url) throw new ToolError('The url is not a valid address.');
  const body = { model, input: { file_urls: [url.href] }, parameters: params };
  const [item = {}] = await runTask(service, { path: '/api/v1/services/audio/asr/transcription', body }, call);
  if (!item.transcription_url) throw service.failure(item);
  const { transcripts } = read(transcription, await service.download(item.transcription_url, call));
  return transcripts.map(({ text }) => text).join('\n');
}

export function speechToText(parts: BuiltinParts): Builtin {
  const service = new Service(parts);
  const { api } = service.settings;
  if (api === 'paraformer') {
    return {
      ...service.traits,
      description: 'Writes out the speech in a recording at a public URL. It cannot take attachments.',
      properties: { url: { type: 'string', pattern: '^https?://', maxLength: 8192 } },
      required: ['url'],
      run: async ({ url }, context) => ({ text: await paraformer(service, url as string, context) }),
    };
  }

  async function transcribe(media: Media, call: Call): Promise<string> {
    if (media.kind !== 'audio' && media.kind !== 'video') throw new ToolError(`This is ${media.mediaType}, not audio.`);
    return (api === 'openai' ? openAi : qwenAsr)(service, media, call);
  }
  return {
    ...service.traits,
    description: 'Writes out the speech in an attachment of this conversation.',
    properties: { id: { type: 'string', description: "The attachment's id." } },
    required: ['id'],
    run: async ({ id }, context) => ({ text: await transcribe(await context.media.read(id as string), context) }),
    transcribe: (media, signal) => transcribe(media, { signal }),
  };
}
