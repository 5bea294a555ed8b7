import { readFileSync } from 'node:fs';
import { commands } from '../../src/cli/commands.js';
import { readInvocation } from '../../src/cli/invocation.js';
import { project } from './command.js';

describe('the command line', () => {
  it('shows its commands, their options and its version without any settings', async () => {
    const { run } = project();
    const overview = await run(['--help']);
    expect(overview.code).toBe(0);
    for (const name of Object.keys(commands)) expect(overview.stdout).toMatch(new RegExp(`^  ${name} `, 'm'));
    expect((await run(['help', 'init'])).stdout).toContain('--openapi <url-or-file>');
    expect((await run(['-v'])).stdout.trim()).toBe(JSON.parse(readFileSync('package.json', 'utf8')).version);
  });

  it.each([
    [['chekc'], 'Did you mean "check"?'],
    [['constructor'], 'Choose from: serve'],
    [['check', '--conect'], 'Did you mean "--connect"?'],
    [['--port', '1'], 'Unknown option --port'],
    [['check', '--connect=false'], '--connect takes no value'],
    [['chat', '--url', '--key', 'hunter2'], '--url needs a value'],
    [['chat', '--kee=hunter2'], 'Did you mean "--key"?'],
    [['init', 'one', 'hunter2'], 'too many arguments'],
  ])('refuses %j with exit code 2', async (args, message) => {
    const { code, stdout, stderr } = await project().run(args);
    expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
    expect(stderr).toContain(message);
    expect(stderr).not.toContain('hunter2');
  });

  it('takes required and repeated operands', () => {
    const command = { ...commands.schema!, operands: ['<name>', '<file>...'] };
    expect(readInvocation('load', command, ['a', 'b', 'c']).operands).toEqual(['a', 'b', 'c']);
    expect(() => readInvocation('load', command, ['a'])).toThrow('<file>... is missing');
  });

  it('is documented, with every command and option', () => {
    const manual = readFileSync('docs/cli.md', 'utf8');
    for (const [name, { options = {} }] of Object.entries(commands)) {
      for (const word of [`\`${name}`, ...Object.keys(options).map((option) => `--${option}`)]) {
        expect(manual).toContain(word);
      }
    }
  });
});
