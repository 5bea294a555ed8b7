import { parseArgs } from 'node:util';
import { suggest } from '../config/problems.js';
import { type Command, CommandError, exitCodes, type Invocation } from './command.js';
import { usageOf } from './help.js';

/** Its errors quote no value, since one may be a key. */
export function readInvocation(name: string, command: Command, args: readonly string[]): Invocation {
  const { options = {}, operands: expected = [] } = command;
  const refuse = (message: string): never => {
    throw new CommandError(`${message}\n${usageOf(name, command)}`, exitCodes.usage);
  };
  const known = ['help', 'version', ...Object.keys(options)];
  const withValue = known.filter((option) => options[option]?.value);
  // Strict parsing would refuse an unknown option without saying which was meant.
  const { tokens, positionals: operands } = parseArgs({
    args,
    strict: false,
    tokens: true,
    options: {
      help: { type: 'boolean', short: 'h' },
      version: { type: 'boolean', short: 'v' },
      ...Object.fromEntries(withValue.map((option) => [option, { type: 'string' } as const])),
    },
  });

  const values: Record<string, string> = {};
  const switches = new Set<string>();
  for (const token of tokens) {
    if (token.kind !== 'option') continue;
    const { name: option, rawName, value, inlineValue } = token;
    if (!known.includes(option)) {
      const spellings = known.map((each) => `--${each}`);
      refuse(`Unknown option ${rawName}. ${suggest(rawName, spellings)}`);
    } else if (!withValue.includes(option)) {
      if (value !== undefined) refuse(`${rawName} takes no value.`);
      switches.add(option);
    } else {
      values[option] = value && (inlineValue || !value.startsWith('--')) ? value : refuse(`${rawName} needs a value.`);
    }
  }

  if (!switches.has('help')) {
    const missing = expected.slice(operands.length).find((operand) => operand.startsWith('<'));
    if (missing) refuse(`${missing} is missing.`);
    if (operands.length > expected.length && !expected.at(-1)?.endsWith('...')) refuse('There are too many arguments.');
  }
  return { operands, values, switches };
}
