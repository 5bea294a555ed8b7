import { randomUUID } from 'node:crypto';

export default (contextId, text, stream) => ({
  path: '/a2a',
  body: {
    jsonrpc: '2.0',
    id: 1,
    method: stream ? 'SendStreamingMessage' : 'SendMessage',
    params: { message: { messageId: randomUUID(), contextId, role: 'ROLE_USER', parts: [{ text }] } },
  },
});
