import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import sharp from 'sharp';

export const apiKey = 'sk-stand-in-0123456789';

const square = (background: string) =>
  sharp({ create: { width: 32, height: 32, channels: 3, background } })
    .png()
    .toBuffer();
export const pictures = await Promise.all(['red', 'green', 'blue', 'black'].map(square));

/** Silence, as 16-bit mono WAV. */
export function wav(length = 1600) {
  const bytes = Buffer.alloc(44 + length);
  bytes.write('RIFF....WAVEfmt ');
  bytes.writeUInt32LE(36 + length, 4);
  [16, 0x10001, 8000, 16000, 0x100002].forEach((value, index) => bytes.writeUInt32LE(value, 16 + 4 * index));
  bytes.write('data', 36);
  bytes.writeUInt32LE(length, 40);
  return bytes;
}

interface Seen {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: any;
}
type Reply = { status?: number; body: unknown } | 'reset';

class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

function need(condition: unknown, message: string) {
  if (!condition) throw new Refusal(400, 'InvalidParameter', message);
}

function only(object: object, keys: string) {
  for (const key of Object.keys(object)) need(keys.split(' ').includes(key), `Unknown parameter: ${key}`);
}

/** OpenAI's and DashScope's media APIs on loopback. They refuse what the vendors' references rule out. */
export async function startServices() {
  const tasks = new Map<string, { polls: number; output: object }>();
  const services = {
    url: '',
    seen: [] as Seen[],
    /** Where results are said to be. */
    files: '',
    /** What each poll of a task finds before its end. */
    stages: ['PENDING', 'RUNNING'],
    /** Replaces the end of a task. */
    output: undefined as object | undefined,
    /** Answers in the service's place when it returns something. */
    intercept: (() => undefined) as (request: Seen) => Reply | undefined,
    posts: () => services.seen.filter(({ method }) => method === 'POST'),
    close: () => new Promise((resolve) => server.close(resolve).closeAllConnections()),
  };

  function submit({ headers }: Seen, results: object[]) {
    if (headers['x-dashscope-async'] !== 'enable') throw new Refusal(403, 'AccessDenied', 'Synchronous calls are off');
    const id = `task-${tasks.size}`;
    tasks.set(id, { polls: 0, output: services.output ?? { task_status: 'SUCCEEDED', results } });
    return { request_id: 'r', output: { task_id: id, task_status: 'PENDING' } };
  }

  function wanxUrls({ n = 4, size = '1024*1024' }) {
    need(n >= 1 && n <= 4 && /^\d+\*\d+$/.test(size), 'n or size is invalid');
    return pictures.slice(0, n).map((_, index) => `${services.files}/${index}.png?Signature=s`);
  }

  const routes: Record<string, (body: any, request: Seen) => unknown> = {
    '/v1/images/generations'(body) {
      only(body, 'model prompt n size quality output_format background');
      need(body.prompt && /^(auto|\d+x\d+)$/.test(body.size ?? 'auto'), 'prompt or size is invalid');
      return { created: 1, data: pictures.slice(0, body.n).map((bytes) => ({ b64_json: bytes.toString('base64') })) };
    },
    '/v1/audio/transcriptions'(body) {
      only(body, 'model file prompt response_format temperature languages[]');
      need(/\.(flac|mp3|mp4|mpeg|mpga|m4a|ogg|wav|webm)$/.test(body.file?.name), 'Invalid file format');
      return { text: `Heard ${body.file.size} bytes of ${body.file.type}.` };
    },
    '/v1/audio/speech'(body) {
      only(body, 'model input voice response_format speed instructions');
      need(body.voice && body.input?.length <= 4096, 'voice or input is invalid');
      return wav();
    },
    '/api/v1/services/aigc/text2image/image-synthesis'(body, request) {
      only(body.input, 'prompt negative_prompt');
      only(body.parameters, 'size n seed prompt_extend watermark');
      const results = wanxUrls(body.parameters).map((url) => ({ url }));
      return submit(request, results);
    },
    '/api/v1/services/aigc/multimodal-generation/generation'({ input, parameters }, { headers }) {
      if (headers['x-dashscope-async']) throw new Refusal(403, 'AccessDenied', 'Asynchronous calls are off');
      const [{ role, content }, second] = input.messages;
      need(!second && role === 'user' && content.length === 1 && content[0].text, 'messages is invalid');
      only(parameters, 'size n seed prompt_extend watermark negative_prompt');
      const choices = wanxUrls(parameters).map((image) => ({ message: { content: [{ type: 'image', image }] } }));
      return { output: { choices } };
    },
    '/api/v1/services/audio/asr/transcription'({ input }, request) {
      need(/^https?:\/\/[!-~]+$/.test(input.file_urls[0]), 'file_urls takes percent-encoded URLs');
      return submit(request, [{ subtask_status: 'SUCCEEDED', transcription_url: `${services.files}/text.json` }]);
    },
    '/compatible-mode/v1/chat/completions'(body) {
      only(body, 'model messages asr_options');
      const [{ type, input_audio: audio }, second] = body.messages[0].content;
      const [, mediaType, data] = /^data:(.+?);base64,(.*)/.exec(audio.data) ?? [];
      need(type === 'input_audio' && !second && data, 'The content must be one input_audio');
      const content = `Heard ${Buffer.from(data!, 'base64').length} bytes of ${mediaType}.`;
      return { choices: [{ finish_reason: 'stop', message: { role: 'assistant', content } }] };
    },
    '/api/v1/services/audio/tts/SpeechSynthesizer'(body) {
      only(body, 'model input');
      only(body.input, 'text voice format sample_rate volume rate pitch');
      need(body.input.text && body.input.voice, 'text and voice are required');
      return { output: { finish_reason: 'stop', audio: { data: '', url: `${services.files}/speech.wav` } } };
    },
  };

  const files: Record<string, unknown> = {
    ...Object.fromEntries(pictures.map((bytes, index) => [`/files/${index}.png`, bytes])),
    '/files/speech.wav': wav(),
    '/files/text.json': { transcripts: [{ channel_id: 0, text: '你好,世界。', sentences: [] }] },
  };

  function answer(request: Seen): unknown {
    const { method, path, headers, body } = request;
    if (path in files) return files[path];
    if (path.startsWith('/files/')) throw new Refusal(404, 'NoSuchKey', 'No such file');
    if (headers.authorization !== `Bearer ${apiKey}`) {
      throw new Refusal(401, 'InvalidApiKey', `Incorrect API key: ${headers.authorization}`);
    }
    const [, id, cancel] = /^\/api\/v1\/tasks\/([^/]+)(\/cancel)?$/.exec(path) ?? [];
    if (id) {
      need(method === (cancel ? 'POST' : 'GET'), 'Wrong method');
      const task = tasks.get(id)!;
      const stage = services.stages[task.polls++];
      return cancel
        ? { request_id: 'r' }
        : { output: { task_id: id, ...(stage ? { task_status: stage } : task.output) } };
    }
    if (method !== 'POST' || !routes[path]) throw new Refusal(404, 'NotFound', 'No such route');
    need(body.model, 'model is required');
    return routes[path](body, request);
  }

  function replyTo(request: Seen): Reply {
    try {
      return services.intercept(request) ?? { body: answer(request) };
    } catch (error) {
      const { status = 400, code, message } = error as Refusal;
      return { status, body: request.path.startsWith('/api/') ? { code, message } : { error: { code, message } } };
    }
  }

  const server = createServer(async (request, response) => {
    const { headers } = request;
    const type = headers['content-type'] ?? '';
    const content = new Response(await buffer(request), { headers: { 'content-type': type } });
    const body = type.startsWith('multipart/')
      ? Object.fromEntries(await content.formData())
      : type === 'application/json' && (await content.json());
    const seen = { method: request.method!, path: request.url!.split('?')[0]!, headers, body };
    services.seen.push(seen);
    const reply = replyTo(seen);
    if (reply === 'reset') return void request.socket.resetAndDestroy();
    response.writeHead(reply.status ?? 200).end(Buffer.isBuffer(reply.body) ? reply.body : JSON.stringify(reply.body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  services.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  services.files = `${services.url}/files`;
  return services;
}
