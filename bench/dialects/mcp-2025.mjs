let serial = 0;

// MCP streams no text. Its nearest thing is a call that reports progress.
export const toolCall = (sessionId, content, stream, headers, meta) => ({
  path: '/mcp',
  headers: { accept: 'application/json, text/event-stream', ...headers },
  body: {
    jsonrpc: '2.0',
    id: ++serial,
    method: 'tools/call',
    params: {
      name: 'support',
      arguments: { content, session_id: sessionId },
      _meta: { ...meta, progressToken: stream ? serial : undefined },
    },
  },
});

export default (sessionId, content, stream) =>
  toolCall(sessionId, content, stream, { 'mcp-protocol-version': '2025-11-25', 'mcp-session-id': sessionId });
