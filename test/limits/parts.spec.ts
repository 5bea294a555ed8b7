import { once } from 'node:events';
import { createServer, get, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { zipSync } from 'fflate';
import { EventWriter } from '../../src/api/http/event-writer.js';
import { nacosSchema } from '../../src/config/nacos-schema.js';
import { caption } from '../../src/knowledge/reading/caption.js';
import { Allowance } from '../../src/media/allowance.js';
import { checkArchive } from '../../src/media/processing/documents/archive.js';
import { readHtml } from '../../src/media/processing/documents/html.js';
import { checkImage } from '../../src/media/processing/images.js';
import { videoFrames } from '../../src/media/processing/video.js';
import { NacosClient } from '../../src/nacos/client.js';
import { describeError } from '../../src/observability/logger.js';
import { createMask } from '../../src/observability/masking.js';
import { readTraceContext } from '../../src/observability/trace-context.js';
import { openingOf } from '../../src/runs/journal/history.js';
import { passageLine } from '../../src/tools/knowledge/passages.js';
import { afterTest, startService } from '../tool-sources/harness.js';
import { hasten, letters, named, nested } from './support.js';

const mebibyte = 2 ** 20;

it('cuts off the reader of a stream who is more than 8 MiB behind', async () => {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  afterTest(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  get({ host: '127.0.0.1', port, agent: false }, (unread) => unread.on('error', () => undefined)).on(
    'error',
    () => undefined,
  );
  const [, outgoing] = (await once(server, 'request')) as [IncomingMessage, ServerResponse];
  const exchange: any = { outgoing, reply: { getHeaders: () => ({}) }, trace: { traceId: '1' } };
  const writer = new EventWriter(exchange, () => letters(mebibyte));
  let behind = 0;
  for (let events = 0; events < 100 && !outgoing.destroyed; events++) {
    behind = outgoing.writableLength;
    writer.schedule();
    await setImmediate();
  }
  expect([outgoing.destroyed, Math.floor(behind / mebibyte)]).toEqual([true, 8]);
});

describe('media', () => {
  afterEach(() => void jest.useRealTimers());

  it('has 256 uploads wait for memory, for 30 s', async () => {
    jest.useFakeTimers();
    const allowance = new Allowance(1);
    await allowance.take(1);
    const refusals: string[] = [];
    for (let count = 0; count < 257; count++) allowance.take(1).catch(({ error }) => refusals.push(error));
    await jest.advanceTimersByTimeAsync(29_999);
    expect(refusals).toEqual(['media_busy']);
    await jest.advanceTimersByTimeAsync(1);
    expect(refusals).toEqual(Array(257).fill('media_busy'));
  });

  it.each([
    ['images', 2 + 200, checkImage, 'image/png'],
    ['videos', 1 + 20, videoFrames, 'video/mp4'],
  ])('has at most so many %s at work or waiting: %d', async (_kind, most, work, mediaType) => {
    const damaged: any = { mediaType, bytes: Buffer.from('damaged') };
    const errors = await Promise.all(Array.from({ length: most + 1 }, () => work(damaged).catch(({ error }) => error)));
    expect(errors.indexOf('media_busy')).toBe(most);
  });

  it('may be an archive of 10,000 parts, and no more', () => {
    const check = (parts: number) => () =>
      checkArchive(
        Buffer.from(
          zipSync(
            named(parts, () => new Uint8Array()),
            { level: 0 },
          ),
        ),
      );
    expect(check(10_000)).not.toThrow();
    expect(check(10_001)).toThrow('10000 parts');
  });

  it('has an HTML cell span at most 100 columns', () => {
    const table = (span: number) => readHtml(`<table><tr><td colspan="${span}">a</td><td>b</td></tr></table>`);
    expect(table(101)).toBe(table(100));
    expect(table(100)).not.toBe(table(99));
  });
});

it('gives a model 120 s for the caption of a figure', async () => {
  hasten(120_000);
  const model = {
    name: 'eyes',
    generate: ({ signal }: any) => once(signal, 'abort').then(() => signal.throwIfAborted()),
  };
  const asked = caption({} as any, '', { model, span: {} } as any, new AbortController().signal);
  await expect(asked).rejects.toThrow('no caption in 120 s');
});

it("cuts a passage's id and title at 1000 characters, and leaves out a URL past 4096", () => {
  const shown = (label: number, url: number) => {
    const passage: any = { documentId: letters(label), title: letters(label), url: letters(url), text: 'a', score: 1 };
    return JSON.parse(passageLine('policies', passage, 100));
  };
  expect(shown(1000, 4096)).toMatchObject({ document_id: letters(1000), title: letters(1000), url: letters(4096) });
  expect(shown(1001, 4097)).toMatchObject({ document_id: `${letters(999)}…`, title: `${letters(999)}…` });
  expect(shown(1001, 4097).url).toBeUndefined();
});

it("carries 2000 characters of a long session's first question", () => {
  const message = { role: 'user', blocks: [{ type: 'text', text: letters(2001) }] };
  const [opening] = openingOf({ goal: { kind: 'question', message }, log: [], record: {} } as any);
  expect(opening!.blocks[0]).toEqual({ type: 'text', text: letters(2000) });
});

describe('telemetry', () => {
  it('masks JSON that is quoted in JSON more than 16 times', () => {
    const quoted = (times: number): string => (times ? JSON.stringify(quoted(times - 1)) : 'note: harmless');
    expect([16, 17].map((times) => createMask()(quoted(times)).includes('harmless'))).toEqual([true, false]);
  });

  it('keeps 8 causes of an error', () => {
    const chain = (depth: number): Error => new Error(`cause ${depth}`, { cause: depth < 9 && chain(depth + 1) });
    expect(JSON.stringify(describeError(chain(0))).match(/"message":"cause \d/g)).toHaveLength(9);
  });

  it('masks whatever lies more than 64 levels deep', () => {
    const mask = createMask();
    expect(mask(nested(64))).toEqual(nested(64));
    expect(JSON.stringify(mask(nested(65)))).toContain('{"a":"***"}');
  });

  it('drops a tracestate of more than 32 members', () => {
    const stateOf = (members: number) => Object.keys(named(members, String)).join('=1,') + '=1';
    const read = (members: number) =>
      JSON.stringify(readTraceContext(`00-${'1'.repeat(32)}-${'1'.repeat(16)}-01`, stateOf(members)));
    expect(read(32)).toContain(stateOf(32));
    expect(read(33)).not.toContain('n0=1');
  });
});

describe('Nacos', () => {
  async function list(answer: () => string | undefined) {
    const client = new NacosClient(nacosSchema.parse({ servers: (await startService(answer)).url })!);
    afterTest(() => client.close());
    return client.instances('orders');
  }

  it('may answer with 16 MiB, and no more', async () => {
    const padded = (bytes: number) => () => '{"code":0,"data":[]}'.padEnd(bytes);
    expect(await list(padded(16 * mebibyte))).toEqual([]);
    await expect(list(padded(16 * mebibyte + 1))).rejects.toThrow();
  });

  it('has 3 s to answer', async () => {
    hasten(3000);
    await expect(list(() => undefined)).rejects.toThrow();
    expect(AbortSignal.timeout).toHaveBeenCalledWith(3000);
  });
});
