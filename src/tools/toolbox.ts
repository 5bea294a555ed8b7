import type { Problems } from '../config/problems.js';
import type { Settings } from '../config/settings.js';
import type { HttpSettings, ToolSettings } from '../config/tool-schema.js';
import type { Effect, Tool } from '../core/tool.js';
import type { Backend } from './backend.js';
import { callerValue } from './caller-values.js';
import type { Condition } from './conditions.js';
import { configuredTool } from './configured-tool.js';
import { headerTemplate } from './http/header-template.js';
import { httpBackend } from './http/http-backend.js';
import { HttpClient } from './http/http-client.js';
import { UrlTemplate } from './http/url-template.js';
import { moduleBackend } from './module-backend.js';
import { ParameterCompiler } from './parameters.js';

/** The tools of gateway.yaml, and the connections that they share. */
export class Toolbox {
  private readonly tools = new Map<string, Tool[]>();
  private readonly client = new HttpClient();
  private compiler?: ParameterCompiler;

  private constructor(
    private readonly settings: Settings,
    private readonly problems: Problems,
  ) {}

  /** Mistakes go to `problems`, and a toolbox that had any is not to be used. */
  static async load(settings: Settings, problems: Problems): Promise<Toolbox> {
    const toolbox = new Toolbox(settings, problems);
    for (const [name, entry] of Object.entries(settings.file.tools)) {
      const tool = await toolbox.build(name, entry);
      toolbox.tools.set(name, tool ? [tool] : []);
    }
    return toolbox;
  }

  get names(): string[] {
    return [...this.tools.keys()];
  }

  /** The tools that an entry of `tools:` stands for. */
  get(name: string): readonly Tool[] | undefined {
    return this.tools.get(name);
  }

  close(): Promise<void> {
    return this.client.close();
  }

  private async build(name: string, entry: ToolSettings): Promise<Tool | undefined> {
    const effect = entry.effect ?? (entry.http?.method === 'GET' ? 'read' : 'write');
    const boundNames = Object.keys(entry.bind);
    const compiler = (this.compiler ??= new ParameterCompiler());
    const parameters = this.attempt([name, 'parameters'], () => compiler.compile(entry.parameters, boundNames));
    const bound = Object.entries(entry.bind).flatMap(([argument, source]) => {
      const read = this.attempt([name, 'bind', argument], () => callerValue(source, name));
      return read ? [[argument, read] as const] : [];
    });
    const approval =
      typeof entry.approval === 'string'
        ? await this.condition([name, 'approval'], entry.approval, ['args', 'caller'])
        : entry.approval;
    const errorWhen = await this.condition([name, 'error_when'], entry.error_when, ['result', 'status', 'args']);
    const backend = entry.http
      ? parameters && this.http(name, entry.http, effect, [...parameters.names, ...boundNames])
      : await this.module(name, entry.module ?? '');

    if (!parameters || !backend || approval === undefined) return undefined;
    const { description, timeout: timeoutMs } = entry;
    return configuredTool({ name, description, effect, timeoutMs, parameters, bound, approval, errorWhen, backend });
  }

  private http(name: string, http: HttpSettings, effect: Effect, argumentNames: string[]): Backend | undefined {
    const url = this.attempt([name, 'http', 'url'], () => new UrlTemplate(http.url, argumentNames));
    const headers = Object.entries(http.headers).flatMap(([header, template]) => {
      const render = this.attempt([name, 'http', 'headers', header], () => headerTemplate(template, name));
      return render ? [[header.toLowerCase(), render] as const] : [];
    });
    return url && httpBackend({ method: http.method, url, headers, effect }, this.client);
  }

  private module(name: string, path: string): Promise<Backend | undefined> {
    return moduleBackend(path, this.settings.directory).catch((error: unknown) => {
      this.problems.add(this.settings.locate(['tools', name, 'module']), (error as Error).message);
      return undefined;
    });
  }

  private async condition(
    path: string[],
    source: string | undefined,
    variables: string[],
  ): Promise<Condition | undefined> {
    if (source === undefined) return undefined;
    const { compileCondition } = await import('./conditions.js');
    return this.attempt(path, () => compileCondition(source, variables));
  }

  private attempt<Result>(path: string[], work: () => Result): Result | undefined {
    return this.problems.attempt(this.settings.locate(['tools', ...path]), work);
  }
}
