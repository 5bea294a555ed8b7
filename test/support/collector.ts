import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createHttp2Server } from 'node:http2';
import type { AddressInfo, Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';

export type Protocol = 'http/protobuf' | 'http/json' | 'grpc';

export interface ExportedSpan {
  name: string;
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  /** As on the wire: 1 is internal, 3 is client. */
  kind: number;
  startMs: number;
  endMs: number;
  failed: boolean;
  attributes: Record<string, unknown>;
  resource: Record<string, unknown>;
}

/** A protobuf message's values by field number: a number for a varint, and bytes for the rest. */
function fieldsOf(bytes: Buffer): any[][] {
  const fields: any[][] = Array.from({ length: 17 }, () => []);
  let offset = 0;
  function varint() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes.readUInt8(offset++);
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }
  while (offset < bytes.length) {
    const tag = varint();
    const wireType = tag & 7;
    const length = wireType === 2 ? varint() : wireType === 1 ? 8 : 4;
    fields[tag >> 3]!.push(wireType === 0 ? varint() : bytes.subarray(offset, (offset += length)));
  }
  return fields;
}

function protobufValue(bytes: Buffer): unknown {
  const [, [text], [flag], [integer], [double], [array]] = fieldsOf(bytes) as any;
  if (flag !== undefined) return flag === 1;
  return text?.toString() ?? integer ?? double?.readDoubleLE() ?? fieldsOf(array)[1]!.map(protobufValue);
}

const protobufAttributes = (pairs: Buffer[]) =>
  Object.fromEntries(pairs.map(fieldsOf).map(([, key, value]) => [String(key), protobufValue(value![0])]));

function fromProtobuf(body: Buffer): ExportedSpan[] {
  return fieldsOf(body)[1]!
    .map(fieldsOf)
    .flatMap(([, resource, scopes]) =>
      scopes!
        .flatMap((scope) => fieldsOf(scope)[2]!.map(fieldsOf))
        .map((span: any) => ({
          traceId: span[1][0].toString('hex'),
          spanId: span[2][0].toString('hex'),
          parentSpanId: span[4][0]?.toString('hex'),
          name: span[5][0].toString(),
          kind: span[6][0],
          startMs: Number(span[7][0].readBigUInt64LE()) / 1e6,
          endMs: Number(span[8][0].readBigUInt64LE()) / 1e6,
          attributes: protobufAttributes(span[9]),
          failed: fieldsOf(span[15][0])[3]![0] === 2,
          resource: protobufAttributes(fieldsOf(resource![0])[1]!),
        })),
    );
}

const jsonValue = (value: any): unknown => value.arrayValue?.values.map(jsonValue) ?? Object.values(value)[0];
const jsonAttributes = (pairs: any[]) => Object.fromEntries(pairs.map(({ key, value }) => [key, jsonValue(value)]));

function fromJson(body: Buffer): ExportedSpan[] {
  return JSON.parse(body.toString()).resourceSpans.flatMap(({ resource, scopeSpans }: any) =>
    scopeSpans
      .flatMap(({ spans }: any) => spans)
      .map((span: any) => ({
        ...span,
        startMs: Number(span.startTimeUnixNano) / 1e6,
        endMs: Number(span.endTimeUnixNano) / 1e6,
        attributes: jsonAttributes(span.attributes),
        failed: span.status.code === 2,
        resource: jsonAttributes(resource.attributes),
      })),
  );
}

/** An OTLP receiver on loopback. While `stalled`, it takes requests and never answers. */
export async function startCollector(protocol: Protocol) {
  const grpcPrefixBytes = 5;
  const server =
    protocol === 'grpc'
      ? createHttp2Server(async (request, response) => {
          if (!(await record(request, (body) => fromProtobuf(body.subarray(grpcPrefixBytes))))) return;
          response.setHeader('content-type', 'application/grpc');
          response.setTrailer('grpc-status', '0');
          response.end(Buffer.alloc(grpcPrefixBytes));
        })
      : createServer(async (request, response) => {
          if (await record(request, protocol === 'http/json' ? fromJson : fromProtobuf)) response.end();
        });

  async function record(request: any, decode: (body: Buffer) => ExportedSpan[]) {
    const body = await buffer(request);
    collector.requests.push({ path: request.url, headers: request.headers, text: body.toString() });
    collector.spans.push(...decode(body));
    return !collector.stalled;
  }

  const sockets: Socket[] = [];
  server.on('connection', (socket: Socket) => sockets.push(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const collector = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests: [] as { path: string; headers: Record<string, string>; text: string }[],
    spans: [] as ExportedSpan[],
    stalled: false,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  return collector;
}
