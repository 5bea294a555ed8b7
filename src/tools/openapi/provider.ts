import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { httpUrl } from '../../config/fields.js';
import { readTextFile } from '../../config/text-file.js';
import { ConfigurationError } from '../../core/errors.js';
import { originOf, pathOf } from '../http/address.js';
import { readReply } from '../http/reply.js';
import type { OpenProvider, ProviderSupplies } from '../sources/provider.js';
import { maxDocumentBytes, parseDocument, serversOf } from './document.js';
import { operationsOf } from './operations.js';

function tooLarge(): ConfigurationError {
  return new ConfigurationError(`The document is larger than ${maxDocumentBytes / 2 ** 20} MB. Use a smaller group`);
}

function readFile(path: string): string {
  if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) > maxDocumentBytes) throw tooLarge();
  return readTextFile(path);
}

async function download(url: URL, { entry, headers, client }: ProviderSupplies, signal: AbortSignal): Promise<string> {
  // The credentials are the service's, and a document may be kept somewhere else.
  const isService = originOf(new URL(entry.base_url ?? url)) === originOf(url);
  const request = {
    origin: originOf(url),
    path: pathOf(url),
    method: 'GET',
    headers: { ...(isService && headers.fixed), accept: 'application/json, application/yaml;q=0.9, */*;q=0.8' },
    repeatable: true,
    maxBytes: maxDocumentBytes,
    signal,
  };
  const reply = await client.send(request);
  if (reply.truncated && reply.status < 300) throw tooLarge();
  return readReply(request, reply);
}

/** A fetched document chooses the path at most, so it can send neither calls nor credentials to another host. */
function baseOnOrigin(url: URL, servers: readonly string[]): string {
  const named = servers.filter((server) => URL.canParse(server, url.href)).map((server) => new URL(server, url));
  const path = (named.find((server) => originOf(server) === originOf(url)) ?? named[0])?.pathname ?? '';
  return originOf(url) + (path.startsWith('/') ? path : '');
}

function baseInFile(servers: readonly string[]): string {
  const server = servers.find((one) => httpUrl.safeParse(one).success);
  if (!server) throw new ConfigurationError('The document names no server with a whole address. Set "base_url"');
  return server;
}

export const openProvider: OpenProvider = (supplies) => {
  const { openapi = '', base_url: configuredBase } = supplies.entry;
  const url = openapi.includes('://') ? new URL(openapi) : undefined;
  const baseOf = (servers: readonly string[]): string =>
    (configuredBase ?? (url ? baseOnOrigin(url, servers) : baseInFile(servers))).replace(/\/+$/, '');

  return {
    local: !url,
    list: async (signal) => (url ? download(url, supplies, signal) : readFile(resolve(supplies.directory, openapi))),
    operations(listing) {
      const document = parseDocument(listing);
      return operationsOf(document, (...levels) => baseOf(serversOf(document, ...levels)), supplies, !!url);
    },
  };
};
