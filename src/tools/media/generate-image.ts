import { z } from 'zod';
import { GatewayError } from '../../core/errors.js';
import { type ToolContext, ToolError } from '../../core/tool.js';
import type { Builtin, BuiltinParts } from '../builtin.js';
import { runTask } from './dashscope-task.js';
import { attachAs, type Call, read, Service } from './service.js';

type Wish = { prompt: string; n: number; size?: string };

/** An image, its address, or why there is none. */
type Item = { b64_json?: string | null; url?: string | null; code?: string; message?: string };

const openAiReply = z.object({
  data: z.array(z.object({ b64_json: z.string().nullish(), url: z.string().nullish() })),
});
const parts = z.array(z.object({ image: z.string().optional() }));
const multimodalReply = z.object({
  output: z.object({ choices: z.array(z.object({ message: z.object({ content: parts }) })) }),
});

async function openAi(service: Service, wish: Wish, call: Call): Promise<Item[]> {
  const { model, params } = service.settings;
  const body = { ...params, model, ...wish };
  return read(openAiReply, await service.order({ path: '/images/generations', body, pieces: wish.n }, call)).data;
}

/** Without `n`, Wanx makes and bills four images. */
function wanxParameters({ settings: { params } }: Service, { n, size }: Wish): Record<string, unknown> {
  const given = size ?? params.size;
  return { ...params, n, size: typeof given === 'string' ? given.replace('x', '*') : given };
}

function wanx(service: Service, wish: Wish, call: Call): Promise<Item[]> {
  const { negative_prompt, ...parameters } = wanxParameters(service, wish);
  const body = { model: service.settings.model, input: { prompt: wish.prompt, negative_prompt }, parameters };
  return runTask(service, { path: '/api/v1/services/aigc/text2image/image-synthesis', body }, call);
}

async function wanxMultimodal(service: Service, wish: Wish, call: Call): Promise<Item[]> {
  const input = { messages: [{ role: 'user', content: [{ text: wish.prompt }] }] };
  const body = { model: service.settings.model, input, parameters: wanxParameters(service, wish) };
  const reply = await service.order({ path: '/api/v1/services/aigc/multimodal-generation/generation', body }, call);
  const content = read(multimodalReply, reply).output.choices.flatMap(({ message }) => message.content);
  return content.flatMap(({ image }) => (image ? [{ url: image }] : []));
}

async function deliver(service: Service, item: Item, context: ToolContext): Promise<{ id: string }> {
  if (item.b64_json) return attachAs('image', Buffer.from(item.b64_json, 'base64'), context);
  if (item.url) return attachAs('image', await service.download(item.url, context), context);
  throw service.failure(item);
}

export function generateImage(builtinParts: BuiltinParts): Builtin {
  const service = new Service(builtinParts);
  const { api, params, max_images: most = 4 } = service.settings;
  const generate = api === 'openai' ? openAi : api === 'wanx' ? wanx : wanxMultimodal;
  const size = { type: 'string', pattern: '^\\d{3,4}x\\d{3,4}$', description: 'Width x height, such as 1024x1024.' };
  return {
    ...service.traits,
    description:
      'Makes images from a description. The user gets them with your reply, so write no link. Each image costs money.',
    properties: {
      prompt: { type: 'string', minLength: 1, maxLength: 32_000, description: 'What to show, the essentials first.' },
      n: { type: 'integer', minimum: 1, maximum: most, description: 'How many images. The default is 1.' },
      ...(params.size === undefined && { size }),
    },
    required: ['prompt'],
    async run(args, context) {
      const wish = { n: 1, ...args } as Wish;
      const items = await generate(service, wish, context);
      const images: { id: string }[] = [];
      const failures: Error[] = [];
      // The images that worked are paid for, so one that did not takes none of them with it.
      for (let index = 0; index < wish.n; index++) {
        const item = items[index] ?? { message: 'It sent fewer images than were asked for.' };
        try {
          images.push(await deliver(service, item, context));
        } catch (error) {
          if (!(error instanceof ToolError || error instanceof GatewayError)) throw error;
          failures.push(error);
        }
      }
      const [first] = failures;
      if (!first) return { images };
      if (images.length) return { images, failed: failures.map(({ message }) => message) };
      throw first;
    },
  };
}
