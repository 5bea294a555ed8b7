import { A2A_PROTOCOL_VERSION, A2A_VERSION_HEADER, AGENT_CARD_PATH, AgentCard } from '@a2a-js/sdk';
import { DefaultAgentCardResolver } from '@a2a-js/sdk/client';
import { ConfigurationError } from '../../core/errors.js';
import { originOf, pathOf } from '../http/address.js';
import { readReply } from '../http/reply.js';
import type { ProviderSupplies } from '../sources/provider.js';

export const legacyCompat = { enabled: true };
const maxCardBytes = 1024 * 1024;

const withoutSlash = (path: string): string => path.replace(/\/+$/, '');

/** Keeps one JSON-RPC interface, and of its address only the path: a card can send no call to another host. */
function readCard(text: string, url: URL): AgentCard {
  let card: AgentCard;
  try {
    const json: unknown = JSON.parse(text);
    const translated = new DefaultAgentCardResolver({ legacyCompat }).normalizeAgentCard(json);
    card = translated === json ? AgentCard.fromJSON(json) : translated;
  } catch {
    throw new ConfigurationError("This is not an agent card. Give the agent's address, or that of its card");
  }
  const offered = card.supportedInterfaces.filter(({ protocolBinding }) => /^jsonrpc$/i.test(protocolBinding));
  const chosen = offered.find(({ protocolVersion }) => protocolVersion === A2A_PROTOCOL_VERSION) ?? offered[0];
  const path = chosen?.url && URL.canParse(chosen.url, url.href) ? pathOf(new URL(chosen.url, url)) : '';
  if (!chosen || !path.startsWith('/')) throw new ConfigurationError('The agent card names no JSON-RPC address');
  return { ...card, supportedInterfaces: [{ ...chosen, url: originOf(url) + path }] };
}

/** `url` is that of the card, of the directory that has its well-known path, or of the agent's endpoint. */
export async function fetchCard(
  url: URL,
  { headers, client }: ProviderSupplies,
  signal: AbortSignal,
): Promise<AgentCard> {
  const directory = withoutSlash(url.pathname);
  const request = {
    origin: originOf(url),
    path: directory.endsWith('.json') ? pathOf(url) : `${directory}/${AGENT_CARD_PATH}${url.search}`,
    method: 'GET',
    headers: { ...headers.fixed, accept: 'application/json', [A2A_VERSION_HEADER]: A2A_PROTOCOL_VERSION },
    repeatable: true,
    maxBytes: maxCardBytes,
    signal,
  };
  const reply = await client.send(request);
  if (reply.status === 404 && directory) {
    const atRoot = await client.send({ ...request, path: `/${AGENT_CARD_PATH}${url.search}` });
    const card = atRoot.status === 200 ? readCard(readReply(request, atRoot), url) : undefined;
    // Otherwise a misspelt path would reach another agent of that host.
    if (card?.supportedInterfaces.some((one) => withoutSlash(new URL(one.url).pathname) === directory)) return card;
  }
  return readCard(readReply(request, reply), url);
}
