import type { Media } from '../../core/media.js';
import { claimedTypes, kindOf, realType } from './formats.js';
import { docx, pdf, xlsx } from './media-types.js';
import { invalid } from './refusals.js';
import { isCutOff } from './truncation.js';
import type { Claimed } from './types.js';

const decodable = /^image\/(jpeg|png|gif|webp|avif|tiff)$/;

/** A wrong subtype, such as a JPEG named .png, is no contradiction. */
function contradicts(claim: string, mediaType: string): boolean {
  if (kindOf(claim) !== 'file') return kindOf(claim) !== kindOf(mediaType);
  if (claim === pdf) return mediaType !== pdf;
  if (claim === docx || claim === xlsx) return mediaType !== docx && mediaType !== xlsx;
  // Many servers label whatever they do not know as plain text.
  return claim !== 'text/plain' && !/^text\/|json$/.test(mediaType);
}

export async function inspect(bytes: Buffer, claimed: Claimed): Promise<Media> {
  if (!bytes.length) throw invalid('The file is empty.');
  const claims = claimedTypes(claimed);
  let mediaType = await realType(bytes, claims);
  // Sought as bytes: Node's search for UTF-16 text may never end in a buffer that starts at an odd address.
  if (mediaType === 'application/x-cfb' && bytes.includes(Buffer.from('EncryptedPackage', 'utf16le'))) {
    throw invalid('The Office file is encrypted. Remove its password and send it again.');
  }
  // A login or error page is served as the HTML that it is, so only the name tells that something else was meant.
  const meant = mediaType === 'text/html' ? claims.find((type) => contradicts(type, mediaType)) : undefined;
  const claim = claimed.kind && claimed.kind !== 'file' ? `${claimed.kind}/*` : (meant ?? claims[0]);
  // These containers hold sound alone as well: a browser records a voice message as WebM or MP4.
  if (claim?.startsWith('audio/')) mediaType = mediaType.replace(/^video\/(webm|mp4|ogg|3gpp)$/, 'audio/$1');
  if (claim && contradicts(claim, mediaType)) {
    const label = kindOf(claim) === 'file' ? claim : kindOf(claim);
    const content = mediaType === 'application/octet-stream' ? 'of no known format, damaged or cut off' : mediaType;
    throw invalid(`The file is labelled as ${label}, but its content is ${content}.`);
  }
  if (isCutOff(bytes, mediaType)) throw invalid(`The ${mediaType} file is cut off. Send the whole file.`);
  const media = { kind: kindOf(mediaType), mediaType, bytes, name: claimed.name };
  if (media.kind !== 'image') return media;
  if (!decodable.test(mediaType)) throw invalid(`${mediaType} images are not supported. Convert it to JPEG or PNG.`);
  await (await import('./images.js')).checkImage(media);
  return media;
}
