import { once } from 'node:events';
import { createServer } from 'node:http';

export function sendJson(response, status, body) {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

/** Serves on a free loopback port, and resolves to its address. */
export async function serve(handle) {
  const server = createServer((request, response) => {
    handle(request, response).catch((error) => sendJson(response, 400, { error: { message: error.message } }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}
