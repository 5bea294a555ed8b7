import { isObject } from '../../core/json.js';
import { type AttachmentSource, readSource } from '../../media/sources.js';
import { ParameterError } from './errors.js';

/** A part that is not text, in OpenAI's forms and in those that DashScope adds. */
export function attachmentOf(part: unknown, param: string): AttachmentSource {
  const type = isObject(part) && typeof part.type === 'string' ? part.type : '';
  const inner = isObject(part) ? part[type] : undefined;
  const { url, data, file_data, filename } = isObject(inner) ? inner : ({ url: inner } as Record<string, unknown>);
  const where = `${param}.${type}`;
  if (type === 'image_url') return readSource({ type: 'image', url }, where);
  if (type === 'video_url') return readSource({ type: 'video', url }, where);
  if (type === 'input_audio') {
    const linked = typeof data === 'string' && /^https?:/i.test(data);
    return readSource({ type: 'audio', [linked ? 'url' : 'data']: data }, where);
  }
  if (type !== 'file')
    throw new ParameterError(param, 'must be a part of text, image_url, input_audio, video_url or file');
  if (!file_data)
    throw new ParameterError(where, 'must have file_data. There are no stored files for a file_id to name');
  return readSource({ data: file_data, name: filename }, where);
}
