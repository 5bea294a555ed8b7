import { isObject, stringifyJson } from '../../core/json.js';
import type { Arguments } from '../../core/tool.js';
import { invalidArguments } from '../arguments.js';
import { stem } from '../caller-values.js';
import { inHeader } from '../http/header-template.js';
import type { Placement } from '../http/http-backend.js';
import { asText, encode, type UrlTemplate } from '../http/url-template.js';
import type { HttpField, Layout } from './layout.js';

type Pair = [name: string, value: unknown];

const delimiters = new Map([
  ['spaceDelimited', ' '],
  ['tabDelimited', '\t'],
  ['pipeDelimited', '|'],
]);

/** One text for a list or an object. An item that holds the delimiter would arrive as two. */
function joined({ argument, style = '' }: HttpField, value: unknown): unknown {
  if (style === 'json') return stringifyJson(value);
  if (typeof value !== 'object' || value === null) return value;
  const delimiter = delimiters.get(style) ?? ',';
  const items = (Array.isArray(value) ? value : Object.entries(value).flat()).map(asText);
  if (items.some((item) => item.includes(delimiter))) {
    throw invalidArguments([`an item of ${argument} cannot hold "${delimiter}"`]);
  }
  return items.join(delimiter);
}

/** As Spring binds them: `address.city`, `lines[0].sku`, and a repeated name for a list of plain values. */
function nested(name: string, value: unknown, deep: boolean): Pair[] {
  if (Array.isArray(value)) {
    return value.flatMap((item, index) => nested(typeof item === 'object' ? `${name}[${index}]` : name, item, deep));
  }
  if (!isObject(value)) return value === null ? [] : [[name, value]];
  return Object.entries(value).flatMap(([key, item]) =>
    nested(deep ? `${name}[${key}]` : `${name}.${key}`, item, deep),
  );
}

export function placement(url: UrlTemplate, { fields, body: format }: Layout): Placement {
  const hasWholeBody = fields.some(({ location }) => location === 'whole');
  const declared = new Set(fields.map(({ name }) => stem(name)));

  function pairsOf(field: HttpField, value: unknown): Pair[] {
    const { name, location, style, explode } = field;
    if (value === null) return [];
    if (style === 'deepObject') return nested(name, value, true);
    if (style === 'json' || explode === false) return [[name, joined(field, value)]];
    const isMap = isObject(value) && (location === 'whole' || style === 'form');
    if (!isMap) return nested(name, value, false);
    // The keys of a map must not stand in for declared parameters, nor for the method, as `_method` does in Spring.
    const rival = Object.keys(value).find((key) => key === '_method' || declared.has(stem(key)));
    if (rival !== undefined) throw invalidArguments([`${field.argument} cannot hold ${rival}`]);
    return Object.entries(value).flatMap(([key, item]) => nested(key, item, false));
  }

  function bodyOf(given: readonly (readonly [HttpField, unknown])[]): string | undefined {
    if (!format || (hasWholeBody && !given.length)) return undefined;
    if (format.encoding === 'form') {
      const pairs = given.flatMap(([field, value]) => pairsOf(field, value));
      return pairs.map(([name, value]) => `${encode(name)}=${encode(value)}`).join('&');
    }
    const value = hasWholeBody ? given[0]?.[1] : Object.fromEntries(given.map(([{ name }, item]) => [name, item]));
    return format.encoding === 'text' ? asText(value) : stringifyJson(value);
  }

  return (args: Arguments) => {
    const at = (...locations: string[]): (readonly [HttpField, unknown])[] =>
      fields
        .filter(({ location, argument }) => locations.includes(location) && Object.hasOwn(args, argument))
        .map((field) => [field, args[field.argument]]);
    const inPath = Object.fromEntries(at('path').map(([field, value]) => [field.argument, joined(field, value)]));
    const query = at('query').flatMap(([field, value]) => pairsOf(field, value));
    const body = bodyOf(at('body', 'whole'));
    const headers: Record<string, string> = format && body !== undefined ? { 'content-type': format.contentType } : {};
    for (const [field, value] of at('header')) {
      if (value !== null) headers[field.name.toLowerCase()] = inHeader(joined(field, value));
    }
    return { path: url.render(inPath, query), headers, body };
  };
}
