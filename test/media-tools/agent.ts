import { type Gateway, startGateway } from '../support/gateway.js';
import { startUpstream, type Upstream } from '../support/upstream.js';

const textOf = ({ content }: any) => (typeof content === 'string' ? content : (content[0].text as string));

/** The id under which the model was shown the question's attachment. */
export const shownId = (messages: any[]) => /id (\w{12})/.exec(JSON.stringify(messages))?.[1];

/** Gateways whose model calls a tool as the test says, closed after each test. */
export function useAgents() {
  let upstream: Upstream;
  const gateways: Gateway[] = [];
  beforeAll(async () => void (upstream = await startUpstream()));
  afterEach(() => Promise.all(gateways.splice(0).map((gateway) => gateway.close())));
  afterAll(() => upstream.close());

  /** `entry` becomes the tool `it`. Text is the path of a whole configuration. */
  return async function agentWith(entry: any, more: any = {}) {
    const config =
      typeof entry === 'string'
        ? entry
        : {
            models: { main: { base_url: upstream.url, model: 'm', accepts: ['image', 'audio'], ...more.model } },
            tools: { it: entry },
            agents: { helper: { instructions: 'Help.', tools: ['it'] } },
            media: more.media,
          };
    const gateway = await startGateway({ config, env: { OPENAI_BASE_URL: upstream.url, OPENAI_MODEL: 'm' } });
    gateways.push(gateway);
    upstream.requests.length = 0;

    // The question is the arguments, in which ID stands for the attachment's id.
    upstream.handler = ({ messages, tools }) => {
      const result = messages.find(({ role }: any) => role === 'tool');
      if (result) return textOf(result);
      const args = textOf(messages[1])
        .split('\n')[0]!
        .replace('"ID"', `"${shownId(messages)}"`);
      return { calls: [{ name: tools[0].function.name, arguments: args }] };
    };

    async function call(args: object, request: object = {}) {
      const answer = await gateway.query({ content: JSON.stringify(args), ...request });
      if (!answer.data) throw new Error(answer.text);
      const text: string = answer.data.content ?? '';
      const result = text.startsWith('{') ? JSON.parse(text.split('\n')[0]!) : undefined;
      return { run: answer.data, status: answer.data.tool_calls[0]?.status, text, result };
    }
    return { gateway, upstream, call };
  };
}
