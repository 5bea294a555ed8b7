import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { readdirSync, readFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { type Backend, startBackend } from '../support/backend.js';
import { type Gateway, startGateway, temporaryDirectory } from '../support/gateway.js';
import { execute } from '../support/java.js';
import { startUpstream, type Upstream } from '../support/upstream.js';

// The suite needs Node 22, so it cannot be a dependency of a project that installs on Node 20.
const suite = '@modelcontextprotocol/conformance@0.2.0-alpha.12';
if (parseInt(process.versions.node) < 22) throw new Error('The MCP conformance suite needs Node 22 or later.');

const calls = ['tools-call-simple-text', 'tools-call-error', 'tools-call-with-progress'];
const common = ['tools-list', 'server-sse-multiple-streams', 'dns-rebinding-protection', ...calls];
const scenarios = {
  '2025-11-25': [...common, 'server-initialize', 'server-session-lifecycle', 'ping'],
  '2026-07-28': [...common, 'server-stateless', 'http-header-validation', 'caching'],
};

/** Checks that need prompts, resources, or a tool that logs or asks the client for input. */
const notApplicable: Record<string, string[]> = {
  'server-stateless': [
    'sep-2575-server-rejects-undeclared-capability',
    'sep-2575-missing-capability-http-400',
    'sep-2575-http-server-no-independent-requests-on-stream',
    'sep-2575-server-no-log-without-loglevel',
  ],
  caching: [
    'sep-2549-prompts-list-caching-hints',
    'sep-2549-resources-list-caching-hints',
    'sep-2549-resources-templates-list-caching-hints',
  ],
};

describe('the MCP conformance suite', () => {
  let directory: ReturnType<typeof temporaryDirectory>;
  let upstream: Upstream;
  let backend: Backend;
  let gateway: Gateway;

  /** The suite calls its tools with no arguments. This adds the message that an agent needs, and changes nothing else. */
  const addingContent = createServer(async (incoming, outgoing) => {
    const sent = await text(incoming);
    const message = sent && JSON.parse(sent);
    if (message.method === 'tools/call') message.params.arguments = { content: message.params.name };
    const body = sent && JSON.stringify(message);
    const headers = { ...incoming.headers, 'content-length': Buffer.byteLength(body) };
    request(`${gateway.url}/mcp`, { method: incoming.method, headers }, (reply) =>
      reply.pipe(outgoing.writeHead(reply.statusCode!, reply.headers)),
    ).end(body);
  });

  beforeAll(async () => {
    directory = temporaryDirectory();
    const install = ['install', '--prefix', '.', '--ignore-scripts', '--no-audit', suite];
    await execute('npm', install, directory.path);
    backend = await startBackend();
    upstream = await startUpstream(({ messages }) => {
      const { content } = messages.at(-1);
      if (content.startsWith('test_error_handling')) return { status: 503 };
      return content.startsWith('test_tool_with_progress') ? { calls: [{ name: 'look_up' }] } : 'Hello.';
    });
    const agent = { instructions: 'Help.', tools: ['look_up'] };
    const config = {
      models: { main: { base_url: upstream.url, model: 'fake', retries: 0 } },
      tools: { look_up: { description: 'Look up.', http: { url: backend.url } } },
      agents: { test_simple_text: agent, test_error_handling: agent, test_tool_with_progress: agent },
    };
    gateway = await startGateway({ config });
    await once(addingContent.listen(0, '127.0.0.1'), 'listening');
  });

  afterAll(async () => {
    addingContent.close().closeAllConnections();
    await Promise.all([gateway?.close(), upstream?.close(), backend?.close()]);
    directory.remove();
  });

  const cases = Object.entries(scenarios).flatMap(([version, names]) => names.map((name) => [version, name] as const));
  it.each(cases)('%s %s', async (version, scenario) => {
    const asksAgent = calls.includes(scenario);
    const url = asksAgent ? `http://127.0.0.1:${(addingContent.address() as AddressInfo).port}` : gateway.url;
    const output = join(directory.path, version, scenario);
    const options = ['--url', `${url}/mcp`, '--scenario', scenario, '--spec-version', version, '--output-dir', output];
    const asked = upstream.requests.length;

    // It exits with 1 for a check that does not apply too, so its report is what counts.
    await execute(process.execPath, ['node_modules/.bin/conformance', 'server', ...options], directory.path).catch(
      () => {},
    );

    const checks = JSON.parse(readFileSync(join(output, readdirSync(output)[0]!, 'checks.json'), 'utf8'));
    const having = (...statuses: string[]) =>
      checks.filter(({ status }: any) => statuses.includes(status)).map(({ id }: any) => id);
    expect(having('FAILURE', 'WARNING')).toEqual(notApplicable[scenario] ?? []);
    expect(having('SUCCESS')).not.toEqual([]);
    if (asksAgent) expect(upstream.requests.length).toBeGreaterThan(asked);
  });
});
