// Takes OTLP over HTTP and throws it away: node otlp-sink.mjs PORT
// A GET answers how many runs it has seen since the last GET, so that dropped spans cannot pass for speed.
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';

let runs = 0;

createServer(async (request, response) => {
  if (request.method === 'GET') {
    response.end(String(runs));
    runs = 0;
    return;
  }
  const body = await buffer(request).catch(() => '');
  runs += body.toString('latin1').split('invoke_agent support').length - 1;
  response.end();
}).listen(Number(process.argv[2]), '127.0.0.1');
