import { isObject, parseJson } from '../core/json.js';
import { type Arguments, ToolError } from '../core/tool.js';

const maxDepth = 64;
const maxFaults = 10;

/** Tells the model what to correct. */
export function invalidArguments(faults: readonly string[]): ToolError {
  const listed = [...new Set(faults)].slice(0, maxFaults).join('; ');
  return new ToolError(`The tool was not run, because its arguments are invalid: ${listed}.`);
}

function checkValues(value: unknown, depth: number): void {
  if (value === Infinity || value === -Infinity) throw invalidArguments(['a number is too large']);
  if (typeof value !== 'object' || value === null) return;
  if (depth > maxDepth) throw invalidArguments([`they are nested more than ${maxDepth} levels deep`]);
  for (const item of Object.values(value)) checkValues(item, depth + 1);
}

export function parseArguments(text: string): Arguments {
  let args: unknown;
  try {
    args = parseJson(text.trim() || '{}');
  } catch {
    throw invalidArguments(['they are not valid JSON']);
  }
  if (!isObject(args)) throw invalidArguments(['they must be a JSON object']);
  checkValues(args, 1);
  return args;
}
