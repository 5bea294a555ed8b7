import { suggest } from '../../config/problems.js';
import { ConfigurationError } from '../../core/errors.js';
import { stringifyJson } from '../../core/json.js';
import type { Arguments } from '../../core/tool.js';
import { invalidArguments } from '../arguments.js';
import { originOf } from './address.js';

export const placeholder = /\{([\p{L}_][\p{L}\d_.-]*)\}/gu;

export function asText(value: unknown): string {
  return typeof value === 'string' ? value.toWellFormed() : stringifyJson(value);
}

export function encode(value: unknown): string {
  return encodeURIComponent(asText(value));
}

function inPath(name: string, value: unknown): string {
  if (value === undefined || typeof value === 'object' || !asText(value).trim()) {
    throw invalidArguments([`${name} must be a number or text that is not empty`]);
  }
  // Encoding leaves dots as they are, and some proxies decode "%2F" before they resolve "..".
  if (/(^|[/\\])\.\.?($|[/\\;])/.test(asText(value))) throw invalidArguments([`${name} cannot be or hold "." or ".."`]);
  return encode(value);
}

/** An address with `{name}` placeholders. Whatever fills them stays inside its path segment or query value. */
export class UrlTemplate {
  readonly origin: string;
  /** The arguments that the address takes. */
  readonly names: readonly string[];
  private readonly path: string;
  private readonly query: string;
  private readonly queryKeys: readonly string[];

  constructor(
    readonly address: string,
    argumentNames: readonly string[],
  ) {
    const url = new URL(address);
    if (/[{}]/.test(url.host)) throw new ConfigurationError('The host cannot hold a {placeholder}. Write it out');
    if (address.includes('#')) throw new ConfigurationError('Nothing after "#" would be sent. Write it as %23');
    // The parser encodes a placeholder in a path, and its letters beyond ASCII anywhere.
    const restore = (text: string): string =>
      (address.match(placeholder) ?? []).reduce(
        (result, name) =>
          result.replaceAll(encodeURI(name), name).replaceAll(`{${encodeURI(name.slice(1, -1))}}`, name),
        text,
      );
    this.origin = originOf(url);
    this.path = restore(url.pathname || '/');
    this.query = restore(url.search.slice(1));
    this.queryKeys = [...url.searchParams.keys()].map((key) => key.toLowerCase());
    this.names = [...`${this.path}?${this.query}`.matchAll(placeholder)].map(([, name = '']) => name);

    if (/[{}]/.test(address.replace(placeholder, '') + this.queryKeys.join())) {
      throw new ConfigurationError("Braces can only hold an argument's name, in the path or in a query value");
    }
    for (const name of this.names) {
      if (argumentNames.includes(name)) continue;
      throw new ConfigurationError(`{${name}} is not in "parameters" or "bind". ${suggest(name, argumentNames)}`);
    }
    const rival = this.rivalOfQuery(argumentNames);
    if (rival) throw new ConfigurationError(`"${rival}" is both fixed in the query and an argument. Remove one`);
  }

  /** The arguments that have no place in the address. */
  rest(args: Arguments): [string, unknown][] {
    return Object.entries(args).filter(([name]) => !this.names.includes(name));
  }

  /** The path and query. `extra` is added to the query, a list as a repeated key. */
  render(args: Arguments, extra: readonly [string, unknown][]): string {
    const rival = this.rivalOfQuery(Object.keys(args));
    if (rival) throw invalidArguments([`${rival} is not a parameter of this tool`]);
    const valueOf = (name: string): unknown => (Object.hasOwn(args, name) ? args[name] : undefined);
    const path = this.path.replace(placeholder, (_match, name: string) => inPath(name, valueOf(name)));
    const pairs = this.query
      ? [this.query.replace(placeholder, (_match, name: string) => encode(valueOf(name) ?? ''))]
      : [];
    for (const [name, value] of extra) {
      for (const item of [value].flat()) if (item !== null) pairs.push(`${encode(name)}=${encode(item)}`);
    }
    return pairs.length ? `${path}?${pairs.join('&')}` : path;
  }

  /** Many servers merge the query with the body, and some ignore letter case. */
  private rivalOfQuery(names: readonly string[]): string | undefined {
    return names.find((name) => !this.names.includes(name) && this.queryKeys.includes(name.toLowerCase()));
  }
}
