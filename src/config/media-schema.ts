import { z } from 'zod';
import { hostHint, parseHost } from '../media/fetch/allow-list.js';
import { text } from './fields.js';
import { count, flag, timeout } from './values.js';

const unitBytes = { b: 1, k: 1024, m: 1024 ** 2, g: 1024 ** 3 } as const;
const sizeHint = 'Write a size, such as 500KB or 20MB';

/** A size such as `20MB`, or a number of bytes. */
export const size = z.union([z.string(), z.number()], { error: sizeHint }).transform((value, context) => {
  const [, amount, unit = 'b'] = /^(\d+(?:\.\d+)?) ?(?:([kmg])i?b?|b)?$/.exec(`${value}`.trim().toLowerCase()) ?? [];
  const bytes = Math.round(Number(amount) * unitBytes[unit as keyof typeof unitBytes]);
  if (!(bytes > 0)) context.addIssue(sizeHint);
  return bytes;
});

const host = text.toLowerCase().refine(parseHost, hostHint);

/** `media:` in gateway.yaml. Sizes come out as bytes. */
export const mediaSchema = z
  .strictObject({
    allowed_hosts: z.array(host).default([]).describe('Hosts that media is fetched from though they are not public.'),
    public_hosts: flag.default(true).describe('false: media is fetched from allowed_hosts alone.'),
    folders: z.array(text).default([]).describe('The only folders that file:// URLs can read.'),
    fetch_timeout: timeout.prefault('30s'),
    max_bytes: size
      .pipe(z.number().max(256 * unitBytes.m, 'One attachment can be at most 256MB'))
      .prefault('20MB')
      .describe('Of one attachment.'),
    max_request_bytes: size.prefault('40MB').describe('Of all attachments of a request. Never less than max_bytes.'),
    max_count: count.default(16).describe('Attachments of one request, or of one tool call.'),
    max_in_flight: size
      .prefault('256MB')
      .describe('Of uploads that a replica holds at once, and as much again of fetches. More wait.'),
    ocr: z
      .union([z.literal('auto'), flag], { error: 'Write auto, true or false' })
      .default('auto')
      .describe('auto: only for a model that cannot see. true: also beside the image. false: never.'),
    transcribe: text.optional().describe('The speech_to_text tool that writes out audio for models that cannot hear.'),
    images: z.strictObject({ prepare: flag.default(true), max_side: count.optional() }).prefault({}),
    video: z.strictObject({ frames: count.pipe(z.number().max(16)).optional() }).prefault({}),
  })
  .transform((media) => ({ ...media, max_request_bytes: Math.max(media.max_request_bytes, media.max_bytes) }))
  .prefault({});

export type MediaSettings = z.output<typeof mediaSchema>;
