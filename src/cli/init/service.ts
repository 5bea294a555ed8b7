import { relative, resolve, sep } from 'node:path';
import { check } from '../../config/check.js';
import { toolSchema } from '../../config/tool-schema.js';
import { ConfigurationError } from '../../core/errors.js';
import { ObservedFailure } from '../../tools/failures.js';
import { HttpClient } from '../../tools/http/http-client.js';
import { openProvider } from '../../tools/openapi/provider.js';
import type { Operation } from '../../tools/sources/provider.js';
import { CommandError } from '../command.js';

export interface Choice {
  /** What `operations` calls it. */
  readonly key: string;
  readonly enabled: boolean;
  readonly remark: string;
}

export interface Service {
  /** An address, or a path from the new gateway.yaml. */
  readonly openapi: string;
  /** The document does not say where the service is. */
  readonly needsAddress: boolean;
  readonly choices: readonly Choice[];
}

export const assumedAddress = 'http://localhost:8090';

const timeoutMs = 30_000;
/** OpenAI takes 128 tools in a request, and a model chooses badly well before that. */
const maxEnabled = 100;

async function operationsAt(openapi: string, base_url?: string): Promise<Operation[]> {
  const entry = check(toolSchema, { openapi, base_url }, () => undefined);
  if (!entry) throw new ConfigurationError('Give a file, or an http(s) address without a user name or a password');
  const client = new HttpClient();
  try {
    const headers = { names: [], fixed: {}, render: () => ({}) };
    const provider = openProvider({ name: 'service', entry, headers, client, directory: '.' });
    return provider.operations(await provider.list(AbortSignal.timeout(timeoutMs)));
  } finally {
    await client.close();
  }
}

function defectOf(operation: Operation): string | undefined {
  try {
    operation.signature();
    return undefined;
  } catch (error) {
    return error instanceof ConfigurationError ? error.message : 'Its definition is malformed';
  }
}

function choose(operations: readonly Operation[]): Choice[] {
  const uses = new Map<string, number>();
  for (const key of operations.flatMap(({ keys }) => keys)) uses.set(key, (uses.get(key) ?? 0) + 1);
  let room = maxEnabled;
  return operations.map((operation) => {
    const { keys, description, withheld } = operation;
    const unique = keys.find((key) => uses.get(key) === 1);
    const defect = unique === undefined ? 'It is there twice' : defectOf(operation);
    const [key, route] = [unique ?? keys[0], keys.at(-1)];
    const texts = new Set([route, defect ? `Cannot be a tool: ${defect}` : description.split('\n')[0]]);
    const remark = [...texts].filter((text) => text !== key).join(': ');
    return { key, remark, enabled: !defect && !withheld && room-- > 0 };
  });
}

/** Reads the document as the gateway will, so that what is listed here is what the gateway offers. */
export async function readService(given: string, directory: string): Promise<Service> {
  const isFile = !given.includes('://');
  const openapi = isFile ? relative(directory, resolve(given)).replaceAll(sep, '/') : given;
  try {
    const operations = await operationsAt(given, isFile ? assumedAddress : undefined);
    const needsAddress = isFile && !(await operationsAt(given).catch(() => undefined));
    return { openapi, needsAddress, choices: choose(operations) };
  } catch (error) {
    if (!(error instanceof ConfigurationError || error instanceof ObservedFailure)) throw error;
    const { message } = error instanceof ObservedFailure ? ((error.cause ?? error) as Error) : error;
    const advice = isFile
      ? ' An address has to start with http:// or https://.'
      : ' Spring serves it at /v3/api-docs. If it needs a login, save it and give the file.';
    throw new CommandError(`Cannot start from this document: ${message}.\nNothing was written.${advice}`);
  }
}
