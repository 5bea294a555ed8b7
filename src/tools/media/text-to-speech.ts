import { z } from 'zod';
import type { Builtin, BuiltinParts } from '../builtin.js';
import { attachAs, type Call, read, Service } from './service.js';

const cosyVoiceReply = z.object({ output: z.object({ audio: z.object({ url: z.string().min(1) }) }) });

function openAi(service: Service, input: string, call: Call): Promise<Buffer> {
  const { model, voice, params } = service.settings;
  return service.order({ path: '/audio/speech', body: { ...params, model, voice, input } }, call);
}

async function cosyVoice(service: Service, text: string, call: Call): Promise<Buffer> {
  const { model, voice, params } = service.settings;
  const body = { model, input: { ...params, voice, text } };
  const reply = await service.order({ path: '/api/v1/services/audio/tts/SpeechSynthesizer', body }, call);
  return service.download(read(cosyVoiceReply, reply).output.audio.url, call);
}

export function textToSpeech(parts: BuiltinParts): Builtin {
  const service = new Service(parts);
  const speak = service.settings.api === 'openai' ? openAi : cosyVoice;
  return {
    ...service.traits,
    description: 'Reads a text aloud. The user gets the audio with your reply, so write no link.',
    properties: { text: { type: 'string', minLength: 1, maxLength: 4096 } },
    required: ['text'],
    run: async ({ text }, context) => ({
      audio: await attachAs('audio', await speak(service, text as string, context), context),
    }),
  };
}
