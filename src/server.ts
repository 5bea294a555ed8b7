import type { AddressInfo } from 'node:net';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { answerClientError } from './api/http/client-errors.js';
import { Exchange, type Reply } from './api/http/exchange.js';
import { readSmallBody } from './api/http/unread-body.js';
import { serveOpenApi } from './api/openapi.js';
import { assertServable, type Settings } from './config/settings.js';
import { ConfigurationError } from './core/errors.js';
import { AgentGateway } from './gateway.js';
import { gatewayModule } from './gateway.module.js';
import { createLogger, createMask, maskedLogger, nestLogger } from './observability/index.js';
import type { AgentGatewayOptions } from './options.js';
import { ServerErrorFilter } from './protocols/error.filter.js';

/** A session id of 256 characters, percent-encoded. */
const maxParamLength = 4096;
/** Connections that may wait to be accepted. Node allows 511, which a burst of streams overflows. */
const backlog = 4096;
const receiveTimeoutMs = 120_000;
/** After the drain, how long replies have to reach their callers. */
const lastRepliesMs = 2000;

export interface Server {
  readonly url: string;
  readonly gateway: AgentGateway;
  close(): Promise<void>;
}

function rewriteUrl({ url = '/' }: { url?: string }): string {
  // Python's A2A clients add a slash to the address that they are given, and so do people.
  if (url.endsWith('/') && /^\/(a2a\/|studio[^?]*$)/.test(url)) return url.slice(0, -1);
  if (!url.startsWith('/knowledge/')) return url;
  // Feign and nginx undo the escaping of the slashes in a document's id.
  const escape = (_all: string, route: string, id: string): string => route + id.replaceAll('/', '%2F');
  return url.replace(/^(\/knowledge\/[^/?]+\/documents\/)([^?]+)/, escape);
}

/** The gateway as a service of its own, on Fastify. */
export async function startServer(settings: Settings, options: AgentGatewayOptions = {}): Promise<Server> {
  assertServable(settings);
  const logger = options.logger ?? createLogger(settings.logLevel);
  const adapter = new FastifyAdapter({
    keepAliveTimeout: settings.keepAliveMs,
    requestTimeout: receiveTimeoutMs,
    return503OnClosing: false,
    routerOptions: { maxParamLength },
    rewriteUrl,
    skipMiddie: true,
    clientErrorHandler: answerClientError,
    frameworkErrors: (error: Error, request: FastifyRequest, reply: FastifyReply) =>
      filter.answer(error, Exchange.of(request, reply as Reply)),
  });
  const app = await NestFactory.create<NestFastifyApplication>(
    gatewayModule({ ...options, logger }, () => settings, settings.role),
    adapter,
    {
      logger: nestLogger(maskedLogger(logger, createMask(settings.file.masking))),
      bodyParser: false,
      abortOnError: false,
    },
  );
  const filter: ServerErrorFilter = new ServerErrorFilter(app.get(AgentGateway));
  const fastify = adapter.getInstance();
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser('*', (request, _payload, done) => readSmallBody(request.raw, done));
  serveOpenApi(app.useGlobalFilters(filter));

  const { server } = fastify;
  fastify.addHook('preClose', (done) => {
    // A pooled connection that falls idle from now on would otherwise hold the process for its keep-alive time.
    const idle = setInterval(() => server.closeIdleConnections(), 20);
    const rest = setTimeout(() => server.closeAllConnections(), lastRepliesMs);
    server.once('close', () => [idle, rest].forEach(clearTimeout));
    [idle, rest].forEach((timer) => timer.unref());
    done();
  });
  await listen(app, settings);
  server.on('connection', app.get(AgentGateway).runs.overload.noteConnection);
  const host = settings.host.includes(':') ? `[${settings.host}]` : settings.host;
  const url = `http://${host}:${(server.address() as AddressInfo).port}`;
  return { url, gateway: app.get(AgentGateway), close: () => app.close() };
}

async function listen(app: NestFastifyApplication, { host, port }: Settings): Promise<void> {
  await app.init();
  try {
    await app.listen({ port, host, backlog });
  } catch (error) {
    await app.close();
    throw new ConfigurationError(
      `Cannot listen on ${host}:${port} (${(error as Error).message}). Change HOST or PORT.`,
    );
  }
}
