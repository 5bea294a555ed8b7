import { ConfigurationError } from '../../core/errors.js';
import { isObject } from '../../core/json.js';

export type Node = Record<string, unknown>;

const maxHops = 64;

// A document is read as far as it makes sense, so a part of the wrong type counts as absent.
export const objectOf = (value: unknown): Node => (isObject(value) ? value : {});
export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const textOf = (value: unknown): string => (typeof value === 'string' ? value.trim().toWellFormed() : '');

function decoded(key: string): string {
  try {
    return decodeURIComponent(key);
  } catch {
    return key;
  }
}

/** What a `$ref` points at. Generators write `Page«Order»` both as it is and percent-encoded. */
export function lookUp(root: unknown, reference: string): unknown {
  if (!/^#(\/|$)/.test(reference)) {
    throw new ConfigurationError('It has a $ref to another document or an anchor, which is not followed. Bundle it');
  }
  let node = root;
  for (const part of reference.split('/').slice(1)) {
    const spellings = [part, decoded(part)].map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
    const key = spellings.find((one) => typeof node === 'object' && node !== null && Object.hasOwn(node, one));
    if (key === undefined) throw new ConfigurationError(`Its $ref ${reference.slice(0, 200)} points at nothing`);
    node = (node as Node)[key];
  }
  return node;
}

/** A parameter, body or path item, which may be a `$ref` to one. */
export function dereference(root: unknown, value: unknown): Node {
  let node = objectOf(value);
  for (let hops = 0; typeof node.$ref === 'string'; hops++) {
    if (hops === maxHops) throw new ConfigurationError('It has a $ref that points at itself');
    node = objectOf(lookUp(root, node.$ref));
  }
  return node;
}
