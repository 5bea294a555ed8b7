import type { Accepts, Media, MediaKind } from '../../core/media.js';
import type { Block, MediaBlock, Message } from '../../core/messages.js';
import type { Dialect } from './dialects.js';
import type { Piece } from './thin-fetch.js';
import { toJson } from './wire.js';

/** Stands for base64 in rendered JSON, which never holds this character unescaped. */
const gap = '\0';
const images = new Set(['image/jpeg', 'image/png', 'image/webp', 'image/gif']);
const audioFormats: Partial<Record<string, string>> = { 'audio/wav': 'wav', 'audio/mpeg': 'mp3' };
/** DashScope takes data URLs of 10 MiB. */
const dashScopeBytes = ((10 * 1024 * 1024 - 64) * 3) / 4;

/** Of the kinds that a model is said to take, what the protocol can carry. */
export function acceptsOf(kinds: readonly MediaKind[], { media }: Dialect): Accepts {
  return ({ kind, mediaType, size }) => {
    if (!kinds.includes(kind) || (media === 'dashscope' && (kind === 'file' || size > dashScopeBytes))) return false;
    if (kind === 'image') return images.has(mediaType);
    return kind === 'video' || mediaType in audioFormats || mediaType === 'application/pdf';
  };
}

export function isMedia(block: Block): block is MediaBlock {
  return block.type === 'media';
}

function renderMedia({ kind, mediaType, name }: Media, dialect: Dialect): string {
  const url = `"data:${mediaType};base64,${gap}"`;
  if (kind === 'image' || kind === 'video') return `{"type":"${kind}_url","${kind}_url":{"url":${url}}}`;
  if (kind === 'file') return `{"type":"file","file":{"filename":${toJson(name ?? 'file.pdf')},"file_data":${url}}}`;
  const data = dialect.media === 'dashscope' ? `data:;base64,${gap}` : gap;
  return `{"type":"input_audio","input_audio":{"data":"${data}","format":${toJson(audioFormats[mediaType])}}}`;
}

/** A user message with media, which is left as gaps for `withMedia` to fill. */
export function renderParts(text: string, blocks: readonly MediaBlock[], dialect: Dialect): string {
  const words = (said: string): string => toJson({ type: 'text', text: said });
  const parts = blocks.flatMap((block) => [words(block.text), renderMedia(block.media, dialect)]);
  return `{"role":"user","content":[${(text.trim() ? [words(text), ...parts] : parts).join(',')}]}`;
}

/** A multiple of 3, so that only the last bit is padded. */
const bytesPerBit = 3 * 16 * 1024;

function base64Of(bytes: Buffer): Piece {
  return {
    length: Math.ceil(bytes.length / 3) * 4,
    *bits() {
      for (let at = 0; at < bytes.length; at += bytesPerBit) yield bytes.toString('base64', at, at + bytesPerBit);
    },
  };
}

/** Fills the gaps on the way to the socket, so that the base64 is never in memory whole. */
export function withMedia(json: string, messages: readonly Message[]): Piece[] {
  const media = messages.flatMap(({ blocks }) => blocks.filter(isMedia));
  return json.split(gap).flatMap((text, index) => {
    const block = media[index];
    return block ? [Buffer.from(text), base64Of(block.media.bytes)] : [Buffer.from(text)];
  });
}

const bridge: Message = {
  role: 'assistant',
  sender: 'gateway',
  receiver: 'user',
  blocks: [{ type: 'text', text: '[Waiting for the media that belongs to these results.]' }],
};

/** A tool's message takes only text, so its media follows the step's last result, as the user's. */
export function withToolMediaApart(messages: readonly Message[], { strict_turns }: Dialect): Message[] {
  let waiting: Block[] = [];
  return messages.flatMap((message, index) => {
    if (message.role !== 'tool') return [message];
    waiting.push(...message.blocks.filter(isMedia));
    if (waiting.length === 0 || messages[index + 1]?.role === 'tool') return [message];
    const blocks: Block[] = [
      { type: 'text', text: '[The media that belongs to the results above. Go on.]' },
      ...waiting,
    ];
    waiting = [];
    const shown: Message = { role: 'user', sender: 'gateway', receiver: message.receiver, blocks };
    return strict_turns ? [message, bridge, shown] : [message, shown];
  });
}
