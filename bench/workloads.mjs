// Each client opens a session, takes `turns` turns in it, and opens the next. upstream.mjs reads `words` and `pace`.
export const workloads = {
  chat: { clients: 32, turns: 5, content: 'hello there' },
  tool: { clients: 32, turns: 5, content: 'where is order 12345' },
  solo: { clients: 1, turns: 5, content: 'where is order 12345' },
  long: { clients: 16, turns: 40, content: 'where is order 12345' },
  stream: { clients: 32, turns: 5, content: 'where is order 12345 words=200', stream: true },
  paced: { clients: 200, turns: 1, content: 'where is order 12345 words=100 pace=50', stream: true },
};

/** Every request carries it, and the gateway checks it. */
export const apiKey = 'benchmark-key';
