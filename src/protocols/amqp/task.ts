import type { Message } from 'amqplib';
import { namedUser, type Principal, requireRole, viewerOf, type Viewer } from '../../access/principal.js';
import { QueryDto } from '../../api/dto/requests.js';
import { bodyTooLarge, maxBodyBytes, parseBody } from '../../api/http/json-body.js';
import { Valid } from '../../api/http/validation.pipe.js';
import { GatewayError } from '../../core/errors.js';
import type { Host } from './host.js';

const validQuery = new Valid(QueryDto);
/** What clients put on a string or on bytes when nobody told them that it is JSON. */
const untyped = /^(?:text\/plain|application\/octet-stream|$)/i;

/** By its name in lower case, however the sender wrote it. Some clients send text as bytes. */
function fieldOf({ properties: { headers = {} } }: Message, name: string): unknown {
  const value: unknown = Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1];
  return Buffer.isBuffer(value) ? value.toString() : value;
}

export function headerOf(message: Message, name: string): string | undefined {
  const value = fieldOf(message, name);
  return (typeof value === 'string' && value) || undefined;
}

/** Java sends an id as the `Long` that it is. A task for nobody would reach every session of its tenant. */
export function userOf(message: Message): string | undefined {
  const value = fieldOf(message, 'x-user-id') ?? '';
  if (typeof value === 'number' && Number.isSafeInteger(value)) return String(value);
  if (typeof value === 'string' && !value.includes('\uFFFD')) return value || undefined;
  throw new GatewayError('invalid_request', 'X-User-Id must be text in UTF-8, or a whole number below 2^53.');
}

/** Absent when empty, or when it was not UTF-8 and so no longer fits into a property. */
export function propertyOf(message: Message, name: 'messageId' | 'correlationId' | 'replyTo'): string | undefined {
  const value = message.properties[name] as string | undefined;
  return value && Buffer.byteLength(value) <= 255 ? value : undefined;
}

export function bodyOf({ content, properties }: Message): QueryDto {
  const { contentType = '', contentEncoding = '' } = properties as { contentType?: string; contentEncoding?: string };
  if (content.length > maxBodyBytes) throw bodyTooLarge();
  if (contentType === 'application/x-java-serialized-object') {
    const message = 'The body is a serialized Java object. Give the RabbitTemplate a JSON message converter.';
    throw new GatewayError('unsupported_media_type', message);
  }
  // Spring names the charset here, after the compression if there is any: "UTF-8", "gzip:UTF-8".
  const [, compression, charset] = /^(?:(gzip|deflate)[:, ]*)?(.*)$/is.exec(contentEncoding) ?? [];
  const type = contentType.replace(untyped, 'application/json');
  const named = charset && !/^(?:utf-?8|identity)$/i.test(charset) ? `${type};charset=${charset}` : type;
  return validQuery.transform(parseBody(content, { 'content-type': named, 'content-encoding': compression }));
}

/** Whom a task stands for: the credentials in its header, or else the queue's own tenant. */
export async function senderOf(message: Message, body: QueryDto, host: Host): Promise<Viewer> {
  const token = headerOf(message, 'authorization')?.replace(/^bearer +/i, '');
  const principal = token === undefined ? queuePrincipal(host) : await host.credentials().ofToken(token);
  requireRole(principal, ['invoke']);
  return viewerOf(principal, namedUser(body.user_id, userOf(message)));
}

function queuePrincipal({ settings: { tenant, agents }, guarded }: Host): Principal {
  if (tenant === undefined && guarded()) {
    const message = 'Send the header Authorization: Bearer <key>, or set rabbitmq.tenant to trust the whole queue.';
    throw new GatewayError('unauthorized', message);
  }
  return { tenant: tenant ?? 'default', agents, roles: ['invoke'], credential: 'rabbitmq' };
}
