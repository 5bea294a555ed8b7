import { type SandboxSettings, sandboxSchema } from '../../config/builtin-tool-schema.js';
import type { Builtin, BuiltinParts } from '../builtin.js';
import type { Outcome } from './interpreter.js';
import { Sandbox } from './sandbox.js';

/** For the wait for a free place, and the start of the process. */
const spareMs = 30_000;

const fenced = /^(`{3,9}|~{3,9})[^\n`~]*\n(.*)\1$/s;
const commentsAndStrings = /#[^\n]*|("""|'{3}|"|')(?:\\.|.)*?(?:\1|$)/gs;

const isDecorated = (code: string): boolean => /^[ \t]*@/m.test(code.replace(commentsAndStrings, ''));

/** Each claim in it has a test, which an upgrade of Monty must pass. */
function describe({ time, memory, output }: SandboxSettings): string {
  return [
    'Runs a Python program and returns what it prints. Nothing is kept between calls.',
    'This is Monty, a subset of Python 3.14.',
    'It has functions, lambdas, comprehensions, try/except, f-strings and big integers.',
    'Useful modules: math, json, re, datetime. No numpy, pandas, collections, itertools, functools, random, ' +
      'statistics, decimal, fractions, time or csv.',
    'No files, network, processes, environment, clock or input(): put the data and the date in the code.',
    'No class, yield, match, del, decorators, str.format, % formatting, {x:,}, slice assignment or ' +
      'a[i], a[j] = ... swaps. math.factorial and math.comb stop at 2**63.',
    'Unlike CPython, and with no error: < and > are always False between lists, sets or mismatched types such as ' +
      '"10" and 5; float % keeps the sign of its left side; floats beyond 2**63 do not convert to or compare with int; ' +
      'round(2.675, 2) is 2.68.',
    `Limits: ${time / 1000} s, ${Math.round(memory / 1024 ** 2)} MB, ${output} characters of output.`,
  ].join('\n');
}

/** The program without the Markdown fence that models often put around it. */
function unfenced(text: string): string {
  const code = text.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');
  return fenced.exec(code.trim())?.[2]?.trimEnd() ?? code;
}

export function executePython({ entry }: BuiltinParts): Builtin {
  const settings = entry.sandbox ?? sandboxSchema.parse({});
  const sandbox = new Sandbox(settings);
  return {
    description: describe(settings),
    effect: 'read',
    timeoutMs: settings.time + spareMs,
    properties: { code: { type: 'string', minLength: 1, maxLength: 100_000, description: 'Use print() for results.' } },
    required: ['code'],
    async run(args, { signal }) {
      const code = unfenced(args.code as string);
      // Monty would run the function without its decorator, and say nothing.
      const outcome: Outcome = isDecorated(code)
        ? { status: 'error', stdout: '', stderr: 'NotImplementedError: decorators are not supported' }
        : await sandbox.run(code, signal);
      // The code comes last, so that it is what goes when a long result is cut.
      return { ...outcome, code };
    },
  };
}
