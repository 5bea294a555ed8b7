import type { TLSSocket } from 'node:tls';
import { A2A_PROTOCOL_VERSION } from '@a2a-js/sdk';
import type { Exchange } from '../../api/http/exchange.js';
import { GatewayError } from '../../core/errors.js';
import { askableBy } from '../../runs/asking/query.js';
import type { Call } from './call.js';

/** The skill that stands for the caller's default agent. No agent can have this name. */
export const defaultSkill = '*';

const modes = ['text/plain', 'application/json'];
const unnamed = { name: defaultSkill, description: 'Answers questions. Credentials show the agents by name.' };
const bearer = {
  securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: 'Bearer', description: 'An API key or a JWT.' } } },
  securityRequirements: [{ schemes: { bearer: { list: [] } } }],
};

/** As this caller reached the gateway. What it claims here misleads only itself, since the card is not shared. */
function endpointOf(exchange: Exchange): string {
  const { url = '', socket, headers } = exchange.incoming;
  const forwarded = (name: string): string | undefined => exchange.header(`x-forwarded-${name}`)?.split(',')[0]?.trim();
  const protocol = forwarded('proto') ?? ((socket as Partial<TLSSocket>).encrypted ? 'https' : 'http');
  const path = url.replace(/(?:\/\.well-known\/agent-card\.json)?\/?(?:\?.*)?$/, '');
  return `${protocol}://${forwarded('host') ?? headers.host ?? 'localhost'}${forwarded('prefix') ?? ''}${path}`;
}

/** Lists the agents that the caller may ask. A stranger learns no name, nor whether the one it gave exists. */
export function cardFor({ gateway, exchange, agent }: Call): object {
  const { principal, incoming } = exchange;
  const askable = principal?.roles.includes('invoke') ? askableBy(principal, gateway.agents.list()) : undefined;
  const shown = askable?.filter(({ name }) => name === (agent ?? name)) ?? [unnamed];
  const [first] = shown;
  if (!first) throw new GatewayError('agent_not_found', 'There is no such agent for these credentials.');
  const skills = shown.map(({ name, description }) => ({
    id: name,
    name,
    description: description || `Ask ${name}.`,
    tags: ['agent'],
  }));
  const url = endpointOf(exchange) + (incoming.method === 'POST' || agent ? '' : '/a2a');
  return {
    name: agent ?? 'agent-gateway',
    description: agent ? skills[0]?.description : 'Name a skill in metadata.skill. Without one, the first answers.',
    version: '1.0.0',
    supportedInterfaces: [{ url, protocolBinding: 'JSONRPC', protocolVersion: A2A_PROTOCOL_VERSION }],
    capabilities: { streaming: true, pushNotifications: false, extendedAgentCard: true },
    ...(principal?.credential === 'local' ? {} : bearer),
    defaultInputModes: [...modes, 'image/*', 'audio/*', 'video/*', 'application/pdf'],
    defaultOutputModes: modes,
    skills,
  };
}

/** The card at its well-known address, where credentials are optional. */
export async function discover(call: Call): Promise<object> {
  const { gateway, exchange } = call;
  try {
    exchange.principal = await gateway.credentials.ofRequest(exchange.incoming);
  } catch (error) {
    const isStranger = error instanceof GatewayError && error.status === 401 && !exchange.header('authorization');
    if (!isStranger) throw error;
  }
  return cardFor(call);
}
