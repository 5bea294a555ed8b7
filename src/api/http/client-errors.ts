import { maxHeaderSize, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { GatewayError } from '../../core/errors.js';
import { randomHex } from '../../core/random.js';
import { envelope } from './envelope.js';
import { jsonType } from './exchange.js';

const causes: Partial<Record<string, string>> = {
  HPE_HEADER_OVERFLOW: `The headers are larger than ${maxHeaderSize} bytes.`,
  ERR_HTTP_REQUEST_TIMEOUT: 'The request took too long to arrive.',
};

/** For a request that Node cannot read as HTTP, so that there is only its socket to answer on. */
export function answerClientError({ code = '' }: NodeJS.ErrnoException, socket: Socket): void {
  const error = new GatewayError('invalid_request', causes[code] ?? 'The request is not valid HTTP.');
  const traceId = randomHex(32);
  const body = envelope(traceId, error);
  const head = [
    `HTTP/1.1 ${error.status} ${STATUS_CODES[error.status] ?? ''}`,
    `content-type: ${jsonType}`,
    `content-length: ${Buffer.byteLength(body)}`,
    `x-trace-id: ${traceId}`,
    `x-error: ${error.error}`,
    'connection: close',
  ];
  if (socket.writable && code !== 'ECONNRESET') socket.write(`${head.join('\r\n')}\r\n\r\n${body}`);
  socket.destroy();
}
