export default (sessionId, content, stream) => ({
  path: '/v1/chat/completions',
  headers: { 'x-session-id': sessionId },
  body: { model: 'support', messages: [{ role: 'user', content }], stream },
});
