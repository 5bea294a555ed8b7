import { ConfigurationError } from '../../core/errors.js';
import { isObject } from '../../core/json.js';
import { httpBackend } from '../http/http-backend.js';
import { UrlTemplate } from '../http/url-template.js';
import type { Operation, ProviderSupplies, Signature } from '../sources/provider.js';
import { dereference, listOf, type Node, objectOf, textOf } from '../sources/references.js';
import { layoutOf } from './layout.js';
import { placement } from './placement.js';
import { fromSwagger } from './swagger.js';

const methods = ['get', 'post', 'put', 'patch', 'delete'];

/** Why an operation is a tool only when it is listed. */
function withheld(method: string, item: Node): string | undefined {
  if (method !== 'get') return 'It is not a GET, so it may change data';
  // That is how Spring documents a @RequestMapping without a method, whatever its handler does.
  const takesAnyMethod = [...methods, 'head'].every((one) => item[one]);
  return takesAnyMethod ? 'Its path takes every method, so this GET may change data' : undefined;
}

/** An operation's own parameter replaces the path's of the same name. */
function parametersOf(document: Node, item: Node, operation: Node): Node[] {
  const all = [...listOf(item.parameters), ...listOf(operation.parameters)].map((one) => dereference(document, one));
  return [...new Map(all.map((one) => [`${textOf(one.in)} ${textOf(one.name)}`, one])).values()];
}

export function operationsOf(
  document: Node,
  baseOf: (operation: Node, item: Node) => string,
  { headers, client }: ProviderSupplies,
  fetched: boolean,
): Operation[] {
  function signature(method: string, path: string, base: string, item: Node, operation: Node): Signature {
    if (!path.startsWith('/')) throw new ConfigurationError('Its path does not start with "/"');
    const parameters = parametersOf(document, item, operation);
    const inputs =
      document.swagger === undefined
        ? { parameters, body: operation.requestBody ? dereference(document, operation.requestBody) : undefined }
        : fromSwagger(parameters, listOf(operation.consumes ?? document.consumes));
    const layout = layoutOf({ document, method, path, ...inputs }, headers.names);
    const inPath = layout.fields.filter(({ location }) => location === 'path').map(({ argument }) => argument);
    const url = new UrlTemplate(base + layout.path, inPath);
    const place = placement(url, layout);
    return { fields: layout.fields, backend: (effect) => httpBackend({ method, url, headers, effect, place }, client) };
  }

  return Object.entries(objectOf(document.paths)).flatMap(([written, value]): Operation[] => {
    // springfox can append the query's names, as in /orders{?page,size}.
    const path = written.replace(/\{\?[^}]*\}$/, '');
    let item: Node;
    try {
      item = dereference(document, value);
    } catch (error) {
      const unusable = (): never => {
        throw error;
      };
      return [{ keys: [path], description: '', effect: 'write', signature: unusable }];
    }
    return methods.flatMap((name): Operation[] => {
      const operation = item[name];
      if (!isObject(operation) || written.startsWith('x-')) return [];
      const method = name.toUpperCase();
      const [id, route, base] = [textOf(operation.operationId), `${method} ${path}`, baseOf(operation, item)];
      const texts = new Set([operation.summary, operation.description].map(textOf).filter(Boolean));
      return [
        {
          keys: id && id !== route ? [id, route] : [route],
          // springdoc numbers namesakes as it meets them, so after a release `delete_1` may delete something else.
          family: fetched && id && withheld(name, item) ? id.replace(/_\d+$/, '') : undefined,
          description: [...texts].join('\n') || route,
          effect: method === 'GET' ? 'read' : 'write',
          withheld: withheld(name, item),
          signature: () => signature(method, path, base, item, operation),
        },
      ];
    });
  });
}
