import { closestMatch } from 'leven';
import { GatewayError } from '../core/errors.js';
import { canonicalJson, isObject, parseJson } from '../core/json.js';
import type { Arguments } from '../core/tool.js';
import { digest } from '../runs/ids.js';
import { depthRule, idRule, metadataRule, type Rule } from '../runs/asking/query-rules.js';
import type { ScriptedResult } from '../runs/journal/rehearsal.js';
import { resultText } from '../tools/result-text.js';
import { limits } from './limits.js';

export interface ExpectedCall {
  readonly name: string;
  readonly arguments: Arguments;
}

export interface Turn {
  readonly input: string;
  readonly output?: string | object;
  /** An empty list expects that no tool is called. */
  readonly calls?: readonly ExpectedCall[];
  readonly script: readonly ScriptedResult[];
}

export interface Case {
  readonly id: string;
  readonly userId?: string;
  readonly metadata?: Arguments;
  readonly turns: readonly Turn[];
  /** For every turn, after the turn's own. */
  readonly script: readonly ScriptedResult[];
}

/** What may be a case, with the words that tell its author where it stands. */
export interface Row {
  readonly where: string;
  readonly value: unknown;
}

const turnFields = ['input', 'expected_output', 'expected_tool_calls', 'tool_results'] as const;
const caseFields = [...turnFields, 'id', 'user_id', 'metadata', 'turns'] as const;
/** They hold for a whole evaluation. */
export const requestFields = ['agent', 'match', 'judge', 'run_writes'];
type Fields = Partial<Record<(typeof caseFields)[number], unknown>>;

const squash = (name: string): string =>
  name
    .normalize('NFKC')
    .replace(/[\s_-]/g, '')
    .toLowerCase();
const isBlank = (value: unknown): boolean =>
  value === null || value === undefined || (typeof value === 'string' && !value.trim());

export function refuse(where: string, problem: string): never {
  throw new GatewayError('invalid_request', `${where}: ${problem}.`);
}

export function refuseOption(where: string, name: string): never {
  refuse(where, `"${name}" has no effect here. Give it with the request or the command`);
}

export function isCase(names: readonly string[]): boolean {
  return names.some((name) => ['input', 'turns'].includes(squash(name)));
}

export function numbered(values: readonly unknown[]): Row[] {
  return values.slice(0, limits.cases + 1).map((value, index) => ({ where: `Case ${index + 1}`, value }));
}

export function readCases(rows: readonly Row[]): Case[] {
  if (rows.length === 0) refuse('The evaluation', 'it has no cases');
  if (rows.length > limits.cases) refuse('The evaluation', `it has more than ${limits.cases} cases. Split it`);
  const seen = new Map<string, number>();
  return rows.map(({ where, value }) => {
    const { id: given, ...rest } = readCase(where, value);
    // Not its position, so that a comparison still pairs it after cases were added or sorted.
    const id =
      given ??
      digest([rest.userId, canonicalJson(rest.metadata), ...rest.turns.map(({ input }) => input.normalize('NFKC'))], 8);
    const count = (seen.get(id) ?? 0) + 1;
    if (given && count > 1) refuse(where, `an earlier case has the id "${id}" too`);
    seen.set(id, count);
    return { id: count > 1 ? `${id}-${count}` : id, ...rest };
  });
}

/** Other fields are the author's notes. One that looks like a slip would drop a check without a word, so it is refused. */
function fieldsOf(where: string, value: unknown, known: readonly (keyof Fields)[]): Fields {
  if (!isObject(value)) refuse(where, 'it must be an object with input and expected_output');
  const fields: Fields = {};
  const plain = known.map(squash);
  for (const [name, field] of Object.entries(value)) {
    if (isBlank(field)) continue;
    const spelt = squash(name.slice(0, 100));
    const exact = known[plain.indexOf(spelt)];
    if (exact && exact in fields) refuse(where, `it has ${exact} twice`);
    const option = requestFields.find((one) => squash(one) === spelt);
    if (option) refuseOption(where, option);
    if (exact) fields[exact] = field;
    else if (
      /^(expected|tool(call|result)|canned)/.test(spelt) ||
      (spelt.length > 4 && closestMatch(spelt, plain, { maxDistance: 1 }))
    )
      refuse(where, `"${name.slice(0, 100)}" is not a field. The fields are: ${known.join(', ')}`);
  }
  return fields;
}

function readCase(where: string, value: unknown): Omit<Case, 'id'> & { id?: string } {
  const checked = <Value>(name: string, field: Value, rule: Rule): Value => {
    const problem = field === undefined ? undefined : rule(field);
    return problem ? refuse(where, `${name} ${problem}`) : field;
  };
  const fields = fieldsOf(where, checked('it', value, depthRule), caseFields);
  const idIn = (name: 'id' | 'user_id'): string | undefined => checked(name, textOf(where, name, fields[name]), idRule);
  const { turns: listed, tool_results: results, ...own } = fields;
  const turns = listed === undefined ? [readTurn(where, own)] : readTurns(where, dataOf(where, 'turns', listed), own);
  if (turns.every(({ output, calls }) => output === undefined && !calls))
    refuse(where, 'it expects nothing, so any answer would pass. Give expected_output or expected_tool_calls');
  const metadata = checked('metadata', dataOf(where, 'metadata', fields.metadata), metadataRule) as Case['metadata'];
  return { id: idIn('id'), userId: idIn('user_id'), metadata, turns, script: scriptOf(where, results) };
}

/** What the case itself expects is expected of its last turn. */
function readTurns(where: string, list: unknown, { input, expected_output, expected_tool_calls }: Fields): Turn[] {
  if (input !== undefined) refuse(where, 'it has both input and turns. Keep one');
  if (!Array.isArray(list) || list.length === 0 || list.length > limits.turns)
    refuse(where, `turns must be a list of 1 to ${limits.turns} turns`);
  return list.map((item: unknown, index) => {
    const place = `${where}, turn ${index + 1}`;
    const fields = isObject(item) ? fieldsOf(place, item, turnFields) : { input: item };
    if (index < list.length - 1) return readTurn(place, fields);
    const outer = Object.entries({ expected_output, expected_tool_calls }).filter(([, field]) => field !== undefined);
    for (const [name] of outer) if (name in fields) refuse(place, `both it and its case have ${name}. Keep one`);
    return readTurn(place, { ...fields, ...Object.fromEntries(outer) });
  });
}

function readTurn(where: string, fields: Fields): Turn {
  const given = fields.input;
  if (isObject(given) && Object.keys(given).some((name) => name !== 'text' && !isBlank(given[name])))
    refuse(where, 'input must be text, or an object with only text');
  const input = textOf(where, 'input', isObject(given) ? given.text : given);
  if (!input) refuse(where, 'input is missing');
  const calls = callsOf(where, fields.expected_tool_calls);
  return {
    input,
    output: outputOf(where, fields.expected_output),
    calls,
    script: scriptOf(where, fields.tool_results),
  };
}

function textOf(where: string, name: string, value: unknown): string | undefined {
  if (isBlank(value)) return undefined;
  if (typeof value === 'string') return value.trim().toWellFormed();
  if (typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean') return String(value);
  refuse(where, `${name} must be text`);
}

/** A cell holds a list or an object as JSON. */
function dataOf(where: string, name: string, value: unknown): unknown {
  if (typeof value !== 'string') return value;
  let data: unknown;
  try {
    data = parseJson(value);
  } catch {
    refuse(where, `${name} is not valid JSON`);
  }
  const problem = depthRule(data);
  return problem ? refuse(where, `${name} ${problem}`) : data;
}

function outputOf(where: string, value: unknown): Turn['output'] {
  const isJson = typeof value === 'string' && /^\s*(\{\s*["}]|\[\s*["{\]]|\[[\d\s,.-]+\]\s*$)/.test(value);
  const output = isJson ? dataOf(where, 'expected_output', value) : value;
  if (typeof output !== 'object' || output === null) return textOf(where, 'expected_output', output);
  if (isObject(output) && Object.keys(output).length === 0) refuse(where, 'expected_output is an empty object');
  return output;
}

function callsOf(where: string, value: unknown): Turn['calls'] {
  if (value === undefined) return undefined;
  const names = typeof value === 'string' && !/^\s*[[{]/.test(value);
  const list = names ? value.match(/[^\s,;|]+/g) : dataOf(where, 'expected_tool_calls', value);
  return [list]
    .flat()
    .map((call) => namedCall(where, 'expected_tool_calls', typeof call === 'string' ? { name: call } : call, []));
}

function namedCall(where: string, field: string, call: unknown, more: readonly string[]): ExpectedCall & Arguments {
  const known = ['name', 'arguments', ...more];
  if (isObject(call) && Object.keys(call).every((name) => known.includes(name))) {
    const args = dataOf(where, `arguments in ${field}`, call.arguments ?? {});
    if (typeof call.name === 'string' && call.name && isObject(args))
      return { ...call, name: call.name, arguments: args };
  }
  refuse(where, `each of ${field} needs a name, and may have only these fields: ${known.join(', ')}`);
}

/** Results by their tools' names, or a list that can tell calls apart. */
function scriptOf(where: string, value: unknown): ScriptedResult[] {
  const data = dataOf(where, 'tool_results', value ?? []);
  const list = isObject(data) ? Object.entries(data).map(([name, result]) => ({ name, result })) : [data].flat();
  return list.map((item) => {
    const { name, arguments: args, result, error } = namedCall(where, 'tool_results', item, ['result', 'error']);
    const failed = !isBlank(error);
    return {
      tool: name,
      arguments: args,
      result: { status: failed ? 'error' : 'ok', text: resultText(failed ? error : result) },
    };
  });
}
