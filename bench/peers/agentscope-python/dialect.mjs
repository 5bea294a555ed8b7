// AgentScope's service takes a turn by one request, and sends its reply on the session's own event stream.
import { createInterface } from 'node:readline';

export async function connect({ send, upstreamUrl }) {
  const headers = { 'x-user-id': 'bench' };
  const post = async (path, body) => {
    let text = '';
    for await (const chunk of await send({ path, body, headers })) text += chunk;
    return JSON.parse(text);
  };
  const credential = { type: 'openai_credential', api_key: 'unused', base_url: upstreamUrl };
  const { credential_id } = await post('/credential/', { data: credential });
  const system_prompt = 'You are a customer service agent for an online shop.';
  const { agent_id } = await post('/agent/', { name: 'support', system_prompt });
  const sessions = new Map();

  async function open() {
    const chat_model_config = { type: credential.type, credential_id, model: 'bench-model', parameters: {} };
    // A session with a name is not given one by the model.
    const { session_id } = await post('/sessions/', { agent_id, name: 'bench', chat_model_config });
    const events = await send({ method: 'GET', path: `/sessions/${session_id}/stream?agent_id=${agent_id}`, headers });
    const lines = createInterface(events).on('error', () => undefined);
    return { session_id, events, lines: lines[Symbol.asyncIterator]() };
  }

  return {
    async ask({ sessionId, content, isLast }) {
      const session = sessions.get(sessionId) ?? (await open());
      sessions.set(sessionId, session);
      const input = { name: 'user', role: 'user', content: [{ type: 'text', text: content }] };
      // A run lets go of its session a moment after its last event.
      while (!(await post('/chat/', { agent_id, session_id: session.session_id, input })).status)
        await new Promise((resolve) => setTimeout(resolve, 50));
      let text = '';
      while (!text.includes('"REPLY_END"')) {
        const { value, done } = await session.lines.next();
        if (done) break;
        text += value;
      }
      if (isLast && sessions.delete(sessionId)) session.events.destroy();
      return text;
    },
  };
}
