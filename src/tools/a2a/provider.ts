import { setTimeout as sleep } from 'node:timers/promises';
import { type AgentCard, SendMessageRequest } from '@a2a-js/sdk';
import { type Client, ClientFactory, JsonRpcTransportFactory } from '@a2a-js/sdk/client';
import { parseJson, stringifyJson } from '../../core/json.js';
import type { Effect } from '../../core/tool.js';
import { backOffMs } from '../../resilience/waiting.js';
import { type Backend, fingerprint } from '../backend.js';
import { originOf, pathOf } from '../http/address.js';
import { callHeaders } from '../http/http-backend.js';
import type { HttpClient } from '../http/http-client.js';
import { readReply } from '../http/reply.js';
import type { Field, OpenProvider, ProviderSupplies } from '../sources/provider.js';
import { ownVariablePrefix } from '../state-tools.js';
import { fetchCard, legacyCompat } from './card.js';
import { isAsking, isUnderWay, pollFailure, readResult, sendFailure } from './result.js';

/** What a session remembers of a remote agent. `taskId` is the task that waits for an answer. */
interface Conversation {
  readonly contextId?: string;
  readonly taskId?: string;
}

const polling = { firstMs: 100, maxMs: 2000 };

function field(name: string, type: string, required: boolean, description: string): Field {
  return { argument: name, name, required, schema: { type, description } };
}

/** The SDK's client over the tools' own, which knows whether a request went out. */
function connect(card: AgentCard, effect: Effect, client: HttpClient): Promise<Client> {
  const fetchImpl: typeof fetch = async (address, init) => {
    const url = new URL(address instanceof Request ? address.url : address);
    const request = {
      origin: originOf(url),
      path: pathOf(url),
      method: 'POST',
      headers: Object.fromEntries(new Headers(init?.headers)),
      body: init?.body as string,
      repeatable: effect !== 'write',
      signal: init?.signal as AbortSignal,
    };
    const text = readReply(request, await client.send(request));
    return Object.assign(new Response(), { json: () => Promise.resolve(parseJson(text)) });
  };
  const transports = [new JsonRpcTransportFactory({ fetchImpl, legacyCompat })];
  return new ClientFactory({ transports }).createFromAgentCard(card);
}

function backend(url: URL, card: AgentCard, effect: Effect, { name, headers, client }: ProviderSupplies): Backend {
  const address = fingerprint(url.href);
  const variable = `${ownVariablePrefix}a2a:${name}:${address}`;
  let connecting: Promise<Client> | undefined;
  return {
    target: `a2a ${originOf(url)} ${address}`,
    async call({ message: text, is_answer: isAnswer }, context) {
      const { signal, state, idempotencyKey: messageId } = context;
      const agent = await (connecting ??= connect(card, effect, client));
      const { contextId, taskId } = (state.get(variable) ?? {}) as Conversation;
      const message = { messageId, role: 'ROLE_USER', parts: [{ text }], contextId, taskId: isAnswer ? taskId : '' };
      const options = { signal, serviceParameters: { ...headers.render(context), ...callHeaders(context, effect) } };
      try {
        let reply = await agent.sendMessage(SendMessageRequest.fromJSON({ message }), options);
        for (let polls = 0; isUnderWay(reply); polls++) {
          await sleep(backOffMs(polls, polling), undefined, { signal });
          reply = await agent.getTask({ id: reply.id, tenant: '' }, options).catch(pollFailure);
        }
        const value = readResult(reply);
        state.set(variable, {
          contextId: reply.contextId || contextId,
          taskId: isAsking(reply) ? reply.id : undefined,
        });
        return { value };
      } catch (error) {
        throw sendFailure(error);
      }
    },
  };
}

function describe({ name, description, skills }: AgentCard): string {
  return [
    `Asks the agent ${name}. ${description}`,
    ...skills.map((skill) => `- ${skill.name}: ${skill.description}`),
  ].join('\n');
}

/** A source of one tool, which has the entry's name. */
export const openProvider: OpenProvider = (supplies) => {
  const url = new URL(supplies.entry.a2a?.url ?? '');
  return {
    local: false,
    list: async (signal) => stringifyJson(await fetchCard(url, supplies, signal)),
    operations(listing) {
      const card = parseJson(listing) as AgentCard;
      const fields = [
        field('message', 'string', true, 'What to ask or tell the agent. It sees nothing else of this conversation.'),
        field('is_answer', 'boolean', false, 'True when the message answers the question that the agent asked last.'),
      ];
      const signature = { fields, backend: (effect: Effect) => backend(url, card, effect, supplies) };
      return [{ keys: [supplies.name], description: describe(card), effect: 'write', signature: () => signature }];
    },
  };
};
