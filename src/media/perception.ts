import { GatewayError } from '../core/errors.js';
import type { Attachment } from '../core/media.js';
import { type AttachmentBlock, attachmentsOf, type MediaBlock, type Message } from '../core/messages.js';
import type { Audience } from '../core/model.js';
import { labelOf, noteOf, withShown } from './notes.js';
import type { Picture, Way } from './renditions.js';
import type { Shelf } from './shelf.js';

/** What one model gets of one attachment. */
export interface Percept {
  readonly text: string;
  readonly pieces: readonly Picture[];
}

const somePicture = { kind: 'image', mediaType: 'image/jpeg', size: 0 } as const;
const usualPixels = 1_500_000;

function takes({ accepts = [] }: Audience, media: Pick<Attachment, 'kind' | 'mediaType' | 'size'>): boolean {
  return typeof accepts === 'function' ? accepts(media) : accepts.includes(media.kind);
}

/** Upstreams count differently, so this is rough. Only a decoder could tell how long a recording is. */
function tokensOf({ kind, bytes, pixels = usualPixels }: Picture): number {
  return Math.ceil(kind === 'image' ? 100 + pixels / 750 : Math.min(500 + bytes.length / 500, 20_000));
}

function refusal({ name }: Audience, { mediaType, size }: Attachment, reason: string, cause?: unknown): GatewayError {
  const message = `Model "${name}" does not take this attachment (${mediaType}, ${size} bytes; see its "accepts"). ${reason}`;
  return new GatewayError('media_not_accepted', message, { cause });
}

async function picturesOf(shelf: Shelf, image: Attachment, audience: Audience): Promise<Percept['pieces'] | undefined> {
  if (!takes(audience, somePicture)) return undefined;
  if (!shelf.service.settings.images.prepare && takes(audience, image)) return [await shelf.open(image)];
  return (await shelf.rendition(image, 'image')).pictures;
}

async function convert(shelf: Shelf, attachment: AttachmentBlock, audience: Audience): Promise<Percept> {
  const { settings, transcriber } = shelf.service;
  if (attachment.text) return { text: attachment.text, pieces: [] };
  const [way, obstacle] = (
    {
      image: ['ocr', settings.ocr === false && 'media.ocr is off, so its text cannot be read instead.'],
      audio: ['transcript', !transcriber && 'To send a transcript, name a speech_to_text tool in media.transcribe.'],
      video: ['frames', !takes(audience, somePicture) && 'It takes no images either, so frames cannot be sent.'],
      file: ['document', false],
    } satisfies Record<string, [Way, string | false]>
  )[attachment.kind];
  if (obstacle) throw refusal(audience, attachment, obstacle);
  const { text, pictures } = await shelf.rendition(attachment, way);
  if (!text && pictures.length === 0) throw refusal(audience, attachment, 'No words were found in it to send instead.');
  return { text, pieces: pictures };
}

/** The attachment itself where the model takes it, or else a conversion. Throws when there is none. */
export async function perceive(shelf: Shelf, attachment: AttachmentBlock, audience: Audience): Promise<Percept> {
  if (attachment.kind !== 'image') {
    if (takes(audience, attachment)) return { text: '', pieces: [await shelf.open(attachment)] };
    return convert(shelf, attachment, audience);
  }
  const pieces = await picturesOf(shelf, attachment, audience);
  if (!pieces) return convert(shelf, attachment, audience);
  const read = shelf.service.settings.ocr === true && !attachment.text;
  return { text: read ? (await shelf.rendition(attachment, 'ocr')).text : attachment.text, pieces };
}

function blockOf(attachment: Attachment, piece: Picture, text = ''): MediaBlock {
  const frame = piece.seconds === undefined ? '' : `: its frame at ${piece.seconds.toFixed(1)} s, without sound`;
  const label = labelOf(attachment, frame);
  return { type: 'media', text: text ? `${label}\n${text}` : label, media: piece, tokens: tokensOf(piece) };
}

async function showSent(shelf: Shelf, sent: AttachmentBlock, audience: Audience): Promise<(string | MediaBlock)[]> {
  const { text, pieces } = await perceive(shelf, sent, audience).catch((error: unknown) => {
    // Another model of the chain may still take it.
    const lasting = error instanceof GatewayError && error.status < 500 && error.error !== 'media_not_accepted';
    throw lasting ? refusal(audience, sent, error.message, error) : error;
  });
  return pieces.length > 0 ? pieces.map((piece) => blockOf(sent, piece, text)) : [noteOf(sent, text)];
}

/** What a tool made is for the caller. The model learns its id, and sees it if it is an image and it can. */
async function showMade(shelf: Shelf, made: AttachmentBlock, audience: Audience): Promise<(string | MediaBlock)[]> {
  const pieces = made.kind === 'image' ? await picturesOf(shelf, made, audience).catch(unlessDamaged) : undefined;
  return [labelOf(made, ', which the user receives'), ...(pieces ?? []).map((piece) => blockOf(made, piece))];
}

function unlessDamaged(error: unknown): undefined {
  if (error instanceof GatewayError && error.status < 500) return undefined;
  throw error;
}

export function isFromUser({ role, metadata }: Message): boolean {
  return role === 'user' || metadata?.answer === true;
}

/** A message with its attachments in the form that one model takes. */
export async function present(shelf: Shelf, message: Message, audience: Audience): Promise<Message> {
  const shown: (string | MediaBlock)[] = [];
  for (const attachment of attachmentsOf(message)) {
    const show = isFromUser(message) && !attachment.made ? showSent : showMade;
    shown.push(...(await show(shelf, attachment, audience)));
  }
  return withShown(message, shown);
}
