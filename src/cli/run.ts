import { createRequire } from 'node:module';
import { suggest } from '../config/problems.js';
import { ConfigurationError } from '../core/errors.js';
import { type Command, CommandError, exitCodes } from './command.js';
import { commands, defaultCommand } from './commands.js';
import { commandHelp, overview } from './help.js';
import { readInvocation } from './invocation.js';

function find(name: string): Command {
  const command = Object.hasOwn(commands, name) ? commands[name] : undefined;
  if (command) return command;
  const advice = suggest(name, Object.keys(commands));
  throw new CommandError(`Unknown command "${name}". ${advice}\nSee: agent-gateway --help`, exitCodes.usage);
}

function print(text: string): number {
  console.log(text);
  return exitCodes.ok;
}

async function dispatch(args: readonly string[]): Promise<number> {
  if (args[0] === 'help') return dispatch([...args.slice(1), '--help']);
  const named = args[0]?.startsWith('-') ? undefined : args[0];
  const name = named ?? defaultCommand;
  const command = find(name);
  const invocation = readInvocation(name, command, named === undefined ? args : args.slice(1));
  if (invocation.switches.has('help')) return print(named ? commandHelp(name, command) : overview());
  if (invocation.switches.has('version')) {
    return print((createRequire(import.meta.url)('../../package.json') as { version: string }).version);
  }
  return (await command.load()).run(invocation);
}

/** Runs a command line, and resolves to its exit code. */
export async function run(args: readonly string[]): Promise<number> {
  try {
    return await dispatch(args);
  } catch (error) {
    console.error(error instanceof ConfigurationError || error instanceof CommandError ? error.message : error);
    return error instanceof CommandError ? error.exitCode : exitCodes.failed;
  }
}
