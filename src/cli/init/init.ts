import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { CommandError, exitCodes, type Invocation } from '../command.js';
import { schemaText } from '../schema/json-schema.js';
import { readService, type Service } from './service.js';
import { dotEnv, gatewayYaml, schemaFile } from './templates.js';

const ignored = ['.env', '/data/'];

/** Whether it was written. */
function create(path: string, text: string, mode?: number): boolean {
  try {
    writeFileSync(path, text, { flag: 'wx', mode });
    console.log(`Wrote ${path}`);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    console.log(`Kept ${path}, which was there already`);
    return false;
  }
}

function ignoreInGit(path: string): void {
  const text = existsSync(path) ? readFileSync(path, 'utf8') : '';
  const lines = text.split(/\r?\n/);
  const missing = ignored.filter((entry) => !lines.includes(entry));
  if (!missing.length) return;
  appendFileSync(path, [...(lines.at(-1) ? [''] : []), ...missing, ''].join(text.includes('\r\n') ? '\r\n' : '\n'));
  console.log(`Added ${missing.join(' and ')} to ${path}`);
}

function inShell(word: string): string {
  return /^[\w./][\w./-]*$/.test(word) ? word : `'${resolve(word).replaceAll("'", String.raw`'\''`)}'`;
}

function nextSteps(directory: string, service?: Service): string[] {
  const enabled = service?.choices.filter((choice) => choice.enabled).length;
  return [
    resolve(directory) !== resolve() && `cd ${inShell(directory)}`,
    'In .env, set OPENAI_MODEL, and OPENAI_API_KEY or OPENAI_BASE_URL',
    service && `In gateway.yaml, review the operations (${enabled ?? 0} of ${service.choices.length} are enabled)`,
    service?.needsAddress && "In gateway.yaml, set base_url to the service's address",
    'agent-gateway check --connect',
    'agent-gateway serve',
    'agent-gateway chat (in another terminal)',
  ].filter((step) => typeof step === 'string');
}

export async function run({ operands: [directory = '.'], values: { openapi } }: Invocation): Promise<number> {
  const service = openapi === undefined ? undefined : await readService(openapi, directory);
  let written: boolean;
  try {
    mkdirSync(directory, { recursive: true });
    ignoreInGit(join(directory, '.gitignore'));
    create(join(directory, '.env'), dotEnv(), 0o600);
    create(join(directory, schemaFile), `${schemaText()}\n`);
    written = create(join(directory, 'gateway.yaml'), gatewayYaml(service));
  } catch (error) {
    const { code, path = directory } = error as NodeJS.ErrnoException;
    if (!code) throw error;
    throw new CommandError(`Cannot write ${path} (${code}). Choose a directory that this user can write to.`);
  }
  if (service && !written) throw new CommandError('So the operations were not added. Run init in an empty directory.');
  const steps = nextSteps(directory, service).map((step, index) => `  ${index + 1}. ${step}`);
  console.log(['\nNext:', ...steps].join('\n'));
  return exitCodes.ok;
}
