import type { BuiltinName } from '../config/builtin-tool-schema.js';
import type { Problems } from '../config/problems.js';
import type { RetrieverSettings } from '../config/retrieval-schema.js';
import type { Settings } from '../config/settings.js';
import { askUserName, type HttpSettings, type ToolSettings } from '../config/tool-schema.js';
import type { Logger } from '../core/logger.js';
import type { Effect, Tool } from '../core/tool.js';
import type { Nacos } from '../nacos/nacos.js';
import type { Backend } from './backend.js';
import { ToolBreaker } from './breaker.js';
import type { OpenBuiltin } from './builtins.js';
import { configuredTool } from './configured-tool.js';
import { nacosPrefix } from './http/address.js';
import { DiscoveringClient } from './http/discovering-client.js';
import { headerSet } from './http/header-template.js';
import { httpBackend } from './http/http-backend.js';
import { HttpClient } from './http/http-client.js';
import { UrlTemplate } from './http/url-template.js';
import { httpRetriever } from './knowledge/http-retriever.js';
import { type OwnRetriever, ownRetriever } from './knowledge/own-retriever.js';
import type { Transcriber } from './media/transcriber.js';
import { moduleBackend } from './module-backend.js';
import { fieldsIn } from './nested-fields.js';
import { ParameterCompiler } from './parameters.js';
import { Place } from './place.js';
import { approvalMistakes, compilePolicy, type Policy } from './policy.js';
import type { OpenProvider } from './sources/provider.js';
import { Sources } from './sources/sources.js';

/** The kinds of source, by their key in an entry. A kind's code is loaded when an entry uses it. */
const sourceKinds: Readonly<Record<string, () => Promise<{ openProvider: OpenProvider }>>> = {
  openapi: () => import('./openapi/provider.js'),
  mcp: () => import('./mcp/provider.js'),
  a2a: () => import('./a2a/provider.js'),
};

function checkApproval(policy: Policy, schema: Tool['parameters'], place: Place): void {
  const names = fieldsIn(schema)?.concat(policy.bound.map(([name]) => name));
  for (const message of approvalMistakes(policy, names, [schema])) place.at('approval').report(message);
}

/** The tools and sources of gateway.yaml, and the connections that they share. */
export class Toolbox {
  readonly sources: Sources;
  /** Of the entries of `retrievers:`. */
  readonly retrievers = new Map<string, OwnRetriever>();
  private readonly tools = new Map<string, Tool[]>();
  private readonly builtins = new Map<string, OpenBuiltin>();
  readonly breakers: ToolBreaker[] = [];
  private readonly client: HttpClient;
  private readonly serviceNames = new Set<string>();
  private compiler?: ParameterCompiler;

  private constructor(
    private readonly settings: Settings,
    private readonly logger: Logger,
    private readonly nacos?: Nacos,
  ) {
    this.client = nacos ? new DiscoveringClient(nacos) : new HttpClient();
    this.sources = new Sources(logger);
  }

  /** Mistakes go to `problems`, and a toolbox that had any is not to be used. */
  static async load(settings: Settings, problems: Problems, logger: Logger, nacos?: Nacos): Promise<Toolbox> {
    const toolbox = new Toolbox(settings, logger, nacos);
    for (const [name, entry] of Object.entries(settings.file.tools)) {
      await toolbox.add(name, entry, new Place(problems, settings.locate, ['tools', name]));
    }
    for (const [name, entry] of Object.entries(settings.file.retrievers)) {
      toolbox.addRetriever(name, entry, new Place(problems, settings.locate, ['retrievers', name]));
    }
    return toolbox;
  }

  /** Of the entries of `tools:`. */
  get names(): string[] {
    return Object.keys(this.settings.file.tools);
  }

  /** The tool of an `http`, `module` or `builtin` entry, or none if the entry had a mistake. */
  get(name: string): readonly Tool[] | undefined {
    return this.tools.get(name);
  }

  /** Of a `speech_to_text` entry whose service takes uploaded audio. */
  transcriber(name: string): Transcriber | undefined {
    return this.builtins.get(name)?.transcriber;
  }

  /** Starts the sources and waits briefly for their tools, which get none of the names in `taken`. */
  connect(taken: readonly string[], offline: boolean): Promise<void> {
    // Now, so that there is a list to keep if Nacos goes down before the first call.
    if (!offline) for (const name of this.serviceNames) this.nacos?.service(name);
    return this.sources.start([...taken, ...this.tools.keys(), askUserName], offline);
  }

  async close(): Promise<void> {
    for (const breaker of this.breakers) breaker.close();
    for (const builtin of this.builtins.values()) await builtin.close();
    await this.sources.close();
    await this.client.close();
  }

  private async add(name: string, entry: ToolSettings, place: Place): Promise<void> {
    if (entry.builtin) return this.addBuiltin(entry.builtin, name, entry, place);
    this.noteServices([entry.http?.url, entry.mcp?.url, entry.a2a?.url, entry.openapi, entry.base_url], place);
    const [kind, importKind] = Object.entries(sourceKinds).find(([key]) => entry[key as keyof ToolSettings]) ?? [];
    if (!kind || !importKind) {
      const tool = await this.build(name, entry, place);
      this.tools.set(name, tool ? [tool] : []);
      return;
    }
    const { openProvider } = await importKind();
    const { Source } = await import('./sources/source.js');
    const headers = headerSet({ ...entry.headers, ...(entry.mcp ?? entry.a2a)?.headers }, name, place.at('headers'));
    const provider = openProvider({ name, entry, headers, client: this.client, directory: this.settings.directory });
    const breaker = this.breaker(name, entry);
    this.sources.add(await Source.create({ name, kind, entry, place, headers, provider, breaker }));
  }

  private async addBuiltin(kind: BuiltinName, name: string, entry: ToolSettings, place: Place): Promise<void> {
    const { openBuiltin } = await import('./builtins.js');
    const { media } = this.settings.file;
    const policy = await compilePolicy(name, entry, place);
    const compiler = (this.compiler ??= new ParameterCompiler());
    const breaker = (entry.service ?? entry.breaker) && this.breaker(name, entry);
    const builtin = openBuiltin(kind, { name, entry, media, client: this.client, policy, compiler, breaker });
    checkApproval(policy, builtin.tool.parameters, place);
    this.builtins.set(name, builtin);
    this.tools.set(name, [builtin.tool]);
    if (media.transcribe === name && entry.service?.api === 'paraformer') {
      place.report('Paraformer takes only public URLs, so media.transcribe cannot use it. Use the api qwen_asr there');
    }
  }

  private addRetriever(name: string, entry: RetrieverSettings, place: Place): void {
    this.noteServices([entry.url], place);
    const url = place.at('url').attempt(() => new UrlTemplate(entry.url, []));
    const headers = headerSet(entry.headers, name, place.at('headers'));
    if (!url) return;
    const retriever = httpRetriever({ url, headers, client: this.client, breaker: this.breaker(name, entry) });
    this.retrievers.set(name, ownRetriever(name, entry, retriever));
  }

  private noteServices(addresses: readonly (string | undefined)[], place: Place): void {
    for (const address of addresses) {
      if (!address?.toLowerCase().startsWith(nacosPrefix)) continue;
      if (this.nacos) this.serviceNames.add(new URL(address).host);
      else
        place.report('A nacos:// address needs the section "nacos". Add it, and restart the gateway if it is running');
    }
  }

  private async build(name: string, entry: ToolSettings, place: Place): Promise<Tool | undefined> {
    const effect = entry.effect ?? (entry.http?.method === 'GET' ? 'read' : 'write');
    const boundNames = Object.keys(entry.bind ?? {});
    const compiler = (this.compiler ??= new ParameterCompiler());
    const parameters = place.at('parameters').attempt(() => compiler.compile(entry.parameters ?? {}, boundNames));
    const policy = await compilePolicy(name, entry, place);
    const backend = entry.http
      ? parameters && this.http(name, entry.http, effect, [...parameters.names, ...boundNames], place.at('http'))
      : await this.module(entry.module ?? '', place.at('module'));
    if (!parameters || !backend) return undefined;
    checkApproval(policy, parameters.schema, place);

    const guarded = entry.http ? this.breaker(name, entry).guard(backend) : backend;
    const { description = '' } = entry;
    return configuredTool({ ...policy, name, description, effect, parameters, backend: guarded });
  }

  private http(name: string, http: HttpSettings, effect: Effect, names: string[], place: Place): Backend | undefined {
    const url = place.at('url').attempt(() => new UrlTemplate(http.url, names));
    const headers = headerSet(http.headers, name, place.at('headers'));
    return url && httpBackend({ method: http.method, url, headers, effect }, this.client);
  }

  private module(path: string, place: Place): Promise<Backend | undefined> {
    return moduleBackend(path, this.settings.directory).catch((error: unknown) => {
      place.report((error as Error).message);
      return undefined;
    });
  }

  private breaker(name: string, entry: Pick<ToolSettings, 'breaker'>): ToolBreaker {
    const breaker = new ToolBreaker(name, this.logger, entry.breaker);
    this.breakers.push(breaker);
    return breaker;
  }
}
