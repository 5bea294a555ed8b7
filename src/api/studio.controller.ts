import { readdir, readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { Controller, Get, Inject, Param, UseFilters } from '@nestjs/common';
import { ApiExcludeController } from '@nestjs/swagger';
import type { Settings } from '../config/settings.js';
import { GatewayError } from '../core/errors.js';
import { settingsToken } from '../options.js';
import { ErrorFilter } from './http/error.filter.js';
import { Exchange, Http } from './http/exchange.js';
import { SendsItsOwnReply } from './routes.js';

/** The same folder from src/ and from dist/. */
const built = new URL('../../dist/studio/', import.meta.url);
const mediaTypes: Record<string, string> = { '.js': 'text/javascript', '.css': 'text/css', '.svg': 'image/svg+xml' };
const policy =
  "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; " +
  "media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

function send({ reply, outgoing }: Exchange, body: Buffer, type: string, caching: string): void {
  reply.hijack?.();
  outgoing.writeHead(200, {
    'content-type': `${type}; charset=utf-8`,
    'content-length': body.length,
    'cache-control': caching,
    'content-security-policy': policy,
    'x-content-type-options': 'nosniff',
    'referrer-policy': 'no-referrer',
  });
  outgoing.end(body);
}

/** Studio's files hold no data, so they need no credentials. What it shows comes from the guarded routes. */
@Controller('studio')
@ApiExcludeController()
@UseFilters(ErrorFilter)
export class StudioController {
  constructor(@Inject(settingsToken) private readonly settings: Settings) {}

  // Fastify and Express spell a wildcard differently.
  @Get(['', ':first', ':first/:second', ':first/:second/:third', ':first/:second/:third/:fourth'])
  @SendsItsOwnReply
  async getStudio(@Http() exchange: Exchange, @Param() params: Partial<Record<string, string>>): Promise<void> {
    if (!this.settings.file.studio) throw new GatewayError('not_found', 'Studio is switched off.');
    const { first, second, third, fourth } = params;
    if (first === 'assets') return this.sendAsset(exchange, second ?? '');
    const { url = '', originalUrl = url }: { url?: string; originalUrl?: string } = exchange.incoming;
    const [path = ''] = originalUrl.split('?');
    const depth = [first, second, third, fourth, path.endsWith('/')].filter(Boolean).length;
    // Links relative to this address hold behind a proxy that strips a prefix.
    const root = depth === 0 ? 'studio/' : '../'.repeat(depth - 1);
    const page = (await readFile(new URL('index.html', built), 'utf8')).replaceAll('"./assets/', `"${root}assets/`);
    send(exchange, Buffer.from(page), 'text/html', 'no-cache');
  }

  private async sendAsset(exchange: Exchange, name: string): Promise<void> {
    const type = mediaTypes[extname(name)];
    if (!type || !(await readdir(new URL('assets', built))).includes(name))
      throw new GatewayError('not_found', 'Studio has no such file. Reload the page.');
    send(exchange, await readFile(new URL(`assets/${name}`, built)), type, 'public, max-age=31536000, immutable');
  }
}
