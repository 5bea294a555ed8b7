import { parse, YAMLParseError } from 'yaml';
import { lineAt } from '../../config/text-file.js';
import { ConfigurationError } from '../../core/errors.js';
import { isObject, parseJson } from '../../core/json.js';
import { listOf, type Node, objectOf, textOf } from '../sources/references.js';

export const maxDocumentBytes = 16 * 1024 * 1024;
/** Parsing YAML is some fifty times slower than parsing JSON, and nothing else runs meanwhile. */
const maxYamlBytes = 2 * 1024 * 1024;

function narrow(_key: unknown, value: unknown): unknown {
  return typeof value === 'bigint' && Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

// The parsers' own messages quote the text, which may be anything that a server sent.
function parseText(text: string): unknown {
  const isJson = /^\s*[{[]/.test(text);
  if (!isJson && Buffer.byteLength(text) > maxYamlBytes) {
    throw new ConfigurationError(`A YAML document can have at most ${maxYamlBytes / 2 ** 20} MB. Use its JSON form`);
  }
  try {
    if (isJson) return parseJson(text);
    return parse(text, narrow, { merge: true, intAsBigInt: true, prettyErrors: false, logLevel: 'error' });
  } catch (error) {
    const offset = error instanceof YAMLParseError ? error.pos[0] : /position (\d+)/.exec(String(error))?.[1];
    const line = offset === undefined ? '' : ` at line ${lineAt(text, Number(offset))}`;
    const detail = error instanceof YAMLParseError ? ` (${error.code.toLowerCase().replaceAll('_', ' ')})` : '';
    throw new ConfigurationError(`The document is not valid ${isJson ? 'JSON' : 'YAML'}${line}${detail}`);
  }
}

export function parseDocument(text: string): Node {
  if (/^\s*</.test(text)) {
    const fix = 'Give the address of the document, such as /v3/api-docs, and "headers" if it is behind a login';
    throw new ConfigurationError(`This is an HTML or XML page, not an OpenAPI document. ${fix}`);
  }
  const document = objectOf(parseText(text));
  const version = document.openapi ?? document.swagger;
  if (!/^[23](\.|$)/.test(typeof version === 'number' ? String(version) : textOf(version))) {
    throw new ConfigurationError('This is not an OpenAPI document: it has no "openapi: 3.x" or "swagger: 2.0"');
  }
  if (!isObject(document.paths)) throw new ConfigurationError('The document has no "paths"');
  return document;
}

/** The addresses that the nearest of these levels names, such as an operation, its path and the document. */
export function serversOf(document: Node, ...levels: Node[]): string[] {
  if (document.swagger !== undefined) {
    const schemes = listOf(document.schemes);
    const scheme = schemes.includes('https') ? 'https' : 'http';
    return [(document.host ? `${scheme}://${textOf(document.host)}` : '') + (textOf(document.basePath) || '/')];
  }
  const servers = [...levels, document].map((level) => listOf(level.servers)).find((list) => list.length) ?? [];
  return servers.map(objectOf).map(({ url, variables }) =>
    textOf(url).replace(/\{([^{}]+)\}/g, (_match, name: string) => {
      const value = objectOf(objectOf(variables)[name]).default;
      return typeof value === 'number' ? String(value) : textOf(value);
    }),
  );
}
