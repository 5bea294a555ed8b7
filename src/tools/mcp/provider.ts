import type { Tool as McpTool } from '@modelcontextprotocol/client';
import type { McpSettings } from '../../config/tool-schema.js';
import { ConfigurationError } from '../../core/errors.js';
import { parseJson, stringifyJson } from '../../core/json.js';
import type { Effect } from '../../core/tool.js';
import { type Backend, fingerprint } from '../backend.js';
import { ObservedFailure } from '../failures.js';
import { originOf } from '../http/address.js';
import { callHeaders } from '../http/http-backend.js';
import type { OpenProvider, Operation, Provider, ProviderSupplies } from '../sources/provider.js';
import { listOf, type Node, objectOf, textOf } from '../sources/references.js';
import { Connection, type Session } from './connection.js';
import { callFailure, causeOf } from './failures.js';
import { HttpLink } from './http-link.js';
import { listedToolsKey, SessionLost } from './link.js';
import { readResult } from './result.js';
import { inputsOf } from './signature.js';
import { StdioLink } from './stdio-link.js';

const maxPages = 100;
/** The longest that a timer waits. The signal is what ends a request. */
const noTimeout = 2 ** 31 - 1;

class McpProvider implements Provider {
  readonly local = false;
  onChange?: () => void;
  private readonly connection: Connection;
  private readonly server: string;

  constructor(
    settings: McpSettings,
    private readonly supplies: ProviderSupplies,
  ) {
    const { headers, client, directory } = supplies;
    const url = settings.url === undefined ? undefined : new URL(settings.url);
    const changed = (): void => this.onChange?.();
    this.server = `${url ? originOf(url) : 'stdio'} ${fingerprint(stringifyJson([settings.url, settings.command, settings.args]))}`;
    // Some stdio servers hang or exit on anything that comes before `initialize`.
    this.connection = url
      ? new Connection(() => new HttpLink(url, headers.fixed, client), ['auto', 'legacy'], changed)
      : new Connection(() => new StdioLink(settings, directory), ['legacy', 'auto'], changed);
  }

  async list(signal: AbortSignal): Promise<string> {
    const tools = await this.connection.use(signal, (session) =>
      this.listAll(session, signal).catch((error: unknown) => {
        const failure = new ObservedFailure('Not listed.', { cause: causeOf(error, session.link) });
        this.connection.retire(session);
        throw error instanceof SessionLost || error instanceof ConfigurationError ? error : failure;
      }),
    );
    return stringifyJson(tools);
  }

  operations(listing: string): Operation[] {
    return (parseJson(listing) as Node[]).map((tool) => this.operation(tool));
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  private async listAll({ client, link }: Session, signal: AbortSignal): Promise<Node[]> {
    const details = { headers: this.supplies.headers.fixed, repeatable: true, signal };
    let tools: Node[] = [];
    let cursor: string | undefined;
    for (let page = 0; page < maxPages; page++) {
      const request = { method: 'tools/list', params: cursor ? { cursor } : {} } as const;
      const result = await link.withDetails(details, (headers) => client.request(request, { headers, signal }));
      tools = tools.concat(listOf(result._meta?.[listedToolsKey]).map(objectOf));
      cursor = result.nextCursor;
      if (!cursor) return tools;
    }
    throw new ConfigurationError(`Its list of tools has more than ${maxPages} pages`);
  }

  private operation(tool: Node): Operation {
    const name = typeof tool.name === 'string' ? tool.name : '';
    return {
      keys: [name],
      description: textOf(tool.description) || textOf(tool.title) || name,
      // A server's readOnlyHint is its own word, and a wrong one would have a write repeated after a crash.
      effect: 'write',
      signature: () => {
        if (!name) throw new ConfigurationError('It has no name');
        // The SDK reads which arguments go into headers from it. Without an outputSchema, it compiles nothing.
        const definition = { name, inputSchema: tool.inputSchema } as McpTool;
        return { ...inputsOf(tool.inputSchema), backend: (effect) => this.backend(definition, effect) };
      },
    };
  }

  private backend(toolDefinition: McpTool, effect: Effect): Backend {
    const { name } = toolDefinition;
    return {
      target: `mcp ${this.server} ${name}`,
      call: async (args, context) => {
        const { signal } = context;
        const meta = callHeaders(context, effect);
        const headers = { ...this.supplies.headers.render(context), ...meta };
        const params = { name, arguments: args, _meta: meta };
        const result = await this.connection.use(signal, ({ client, link }) =>
          link
            .withDetails({ headers, repeatable: effect !== 'write', signal }, (marker) =>
              client.callTool(params, { headers: marker, signal, timeout: noTimeout, toolDefinition }),
            )
            .catch((error: unknown) => {
              throw callFailure(error, link);
            }),
        );
        return readResult(result, context.media);
      },
    };
  }
}

export const openProvider: OpenProvider = (supplies) => new McpProvider(supplies.entry.mcp ?? {}, supplies);
