import { execFileSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Sandbox } from '../../src/tools/python/sandbox.js';
import { until } from '../support/client.js';
import { temporaryDirectory } from '../support/gateway.js';
import { useAgents } from './agent.js';

const agentWith = useAgents();
const forever = 'while True: pass';

async function python(sandbox?: object) {
  const agent = await agentWith({ builtin: 'execute_python', sandbox });
  return { ...agent, run: async (code: string) => (await agent.call({ code })).result };
}

/** The ids of the interpreters that this process has started. */
function interpreters() {
  const lines = execFileSync('ps', ['-A', '-o', 'ppid=,pid=,args='], { encoding: 'utf8' }).split('\n');
  const own = lines.map((line) => line.trim().split(/\s+/)).filter(([parent]) => Number(parent) === process.pid);
  return own.filter((words) => words.includes('--eval')).map(([, id]) => Number(id));
}

describe('execute_python', () => {
  it('returns the status, what was printed and the code', async () => {
    const { run } = await python();
    const code = 'if __name__ == "__main__":\n    print("总和", sum(range(101)), 2**70)';
    expect(await run(code)).toEqual({
      status: 'success',
      stdout: '总和 5050 1180591620717411303424\n',
      stderr: '',
      code,
    });
  });

  it.each(['```python\nprint(1)\n```', '\n```\r\nprint(1)\r\n```\r\n', '~~~py\nprint(1)~~~', '\uFEFFprint(1)'])(
    'takes the program out of %j',
    async (code) => {
      expect(await (await python()).run(code)).toMatchObject({ stdout: '1\n', code: 'print(1)' });
    },
  );

  it('leaves a fence inside the program alone', async () => {
    const { run } = await python();
    expect((await run('print("""\n```\na\n```""")')).stdout).toBe('\n```\na\n```\n');
  });

  it('shows the line of a mistake, after what was printed before it', async () => {
    const { run } = await python();
    const failed = await run('print("before")\n1 / 0');
    expect(failed).toMatchObject({ status: 'error', stdout: 'before\n' });
    expect(failed.stderr).toMatch(/line 2.*ZeroDivisionError/s);
    expect((await run('x = 1\ny = = 2')).stderr).toMatch(/line 2.*SyntaxError/s);
    expect((await run('raise TimeoutError("mine")')).status).toBe('error');
  });

  it('stops an endless loop, and keeps what it printed', async () => {
    const { run } = await python({ time: '500ms' });
    expect(await run(`print("started")\n${forever}`)).toMatchObject({ status: 'timeout', stdout: 'started\n' });
  });

  it('stops one operation that takes too long', async () => {
    const { run } = await python({ time: '200ms' });
    expect((await run('print(3 ** 60_000_000 % 7)')).status).toBe('timeout');
  });

  it.each([
    'rows = []\nwhile True: rows.append("x" * 1000)',
    'text = "x" * 10**10',
    'import json\nrow = [1] * 1000\nprint(len(json.dumps([[row] * 1000] * 200)))',
  ])('stops a program that needs too much memory: %j', async (code) => {
    const { run } = await python({ memory: '8MB', time: '25s' });
    expect(await run(code)).toMatchObject({ status: 'error', stderr: expect.stringContaining('MemoryError') });
  });

  it('stops endless recursion', async () => {
    expect((await (await python()).run('def f(): return f()\nf()')).stderr).toContain('RecursionError');
  });

  it('keeps both ends of long output, and counts the rest', async () => {
    const { run } = await python({ output: 12 });
    expect((await run('for n in range(10000, 20000): print(n)')).stdout).toBe(
      '10000\n\n[59988 characters left out]\n19999\n',
    );
    expect((await run('print("abcdefghijk")')).stdout).toBe('abcdefghijk\n');
    expect((await run('raise ValueError("x" * 1000 + "end")')).stderr).toMatch(/^Traceb\n\[\d+ .*\]\nxxxend$/);
  });

  it('has no files, environment, network, processes or clock', async () => {
    const directory = temporaryDirectory();
    const [present, absent] = ['present.txt', 'absent.txt'].map((name) => join(directory.path, name));
    writeFileSync(present!, 'hello');
    const { run } = await python();
    const refused = [
      `print(open("${present}").read())`,
      `open("${absent}", "w").write("x")`,
      `from pathlib import Path\nprint(Path("${present}").read_text())`,
      'import os\nprint(os.environ)',
      'import os\nprint(os.getenv("PATH"))',
      'import datetime\nprint(datetime.datetime.now())',
    ];
    for (const code of refused) {
      expect(await run(code)).toMatchObject({ stdout: '', stderr: expect.stringContaining('NotImplementedError') });
    }
    for (const name of ['socket', 'subprocess']) expect((await run(`import ${name}`)).stderr).toContain('No module');
    expect(existsSync(absent!)).toBe(false);
    directory.remove();
  });

  it('keeps nothing between calls', async () => {
    const { run } = await python();
    await run('x = 1');
    expect((await run('print(x)')).stderr).toContain('NameError');
  });

  it('goes on serving while a program runs, and after its interpreter dies', async () => {
    const { run, gateway } = await python({ time: '50s' });
    const running = run(forever);
    const id = await until(() => interpreters()[0]);
    expect((await gateway.get('/health/ready')).status).toBe(200);
    process.kill(id, 'SIGKILL');
    expect(await running).toMatchObject({ status: 'error', stderr: expect.stringContaining('crashed') });
    expect((await run('print(1)')).stdout).toBe('1\n');
  });

  it('ends the interpreter of a run that is cancelled', async () => {
    const { gateway } = await python({ time: '10m' });
    const { data } = await gateway.post('/agent/runs', { content: JSON.stringify({ code: forever }) });
    await until(() => interpreters()[0]);
    expect((await gateway.post(`/runs/${data.run_id}/cancel`, {})).status).toBeLessThan(300);
    await until(() => interpreters().length === 0);
  });

  it('runs only so many programs at once, and refuses at once when too many wait', async () => {
    const sandbox = new Sandbox({ time: 600_000, memory: 8e6, output: 100, concurrency: 1 });
    const stops = Array.from({ length: 33 }, () => new AbortController());
    const runs = Promise.allSettled(stops.map(({ signal }) => sandbox.run(forever, signal)));
    await until(() => interpreters()[0]);
    expect(interpreters()).toHaveLength(1);
    await expect(sandbox.run('print(1)', stops[0]!.signal)).rejects.toThrow('busy');
    for (const stop of stops) stop.abort();
    await runs;
    expect((await sandbox.run('print(1)', new AbortController().signal)).stdout).toBe('1\n');
  });
});

describe('what execute_python says of its Python', () => {
  async function described() {
    const agent = await python();
    await agent.run('pass');
    return { ...agent, description: agent.upstream.requests[0].tools[0].function.description as string };
  }

  it('is true of the modules', async () => {
    const { run, description } = await described();
    const [, present, absent] = /Useful modules: (.*?)\. No (.*?)\./.exec(description)!;
    const names = `${present}, ${absent}`.split(/, | or /);
    const code = names.map((name) => `try:\n  import ${name}\n  print("${name}")\nexcept ImportError: pass`);
    expect((await run(code.join('\n'))).stdout.trim().split('\n')).toEqual(present!.split(', '));
  });

  it('is true of what works, and of what differs without an error', async () => {
    const { run, description } = await described();
    const claims = [
      ['Python 3.14', 'sys.version', '3.14.0 (Monty)'],
      ['lambdas, comprehensions', '[(lambda v: v * 2)(n) for n in (1, 2)]', '[2, 4]'],
      ['f-strings', 'f"{2 / 3:.2f}"', '0.67'],
      ['big integers', '10**20 + 1', '100000000000000000001'],
      ['between lists', '([1] < [2], [2] > [1])', '(False, False)'],
      ['sets', '{1, 2} > {1}', 'False'],
      ['"10" and 5', '("10" > 5, "10" < 5)', '(False, False)'],
      ['sign of its left side', '-7.5 % 2', '-1.5'],
      ['beyond 2**63', '(int(1e20), 10**20 > 1.5)', '(9223372036854775807, False)'],
      ['round(2.675, 2) is 2.68', 'round(2.675, 2)', '2.68'],
    ];
    for (const [words] of claims) expect(description).toContain(words);
    const { stdout } = await run(['import sys', ...claims.map(([, value]) => `print(${value})`)].join('\n'));
    expect(stdout.trim().split('\n')).toEqual(claims.map(([, , printed]) => printed));
  });

  it.each(['@twice\n\n# Doubled.\n', '@twice(\n  2,\n)\n', '@ twice\n'])(
    'refuses the decorator %j',
    async (decorator) => {
      const { run } = await described();
      expect(await run(`def twice(f): return f\n${decorator}def f(): pass`)).toMatchObject({ status: 'error' });
    },
  );

  it('takes no text for a decorator', async () => {
    const { run } = await described();
    expect(await run('note = """\n@ann\ndef\n"""\ndef f(): pass  # \'\nprint("@")')).toMatchObject({ stdout: '@\n' });
  });

  it('is true of what is missing', async () => {
    const { run, description } = await described();
    const missing = {
      'input()': 'input()',
      class: 'class A: pass',
      yield: 'def f(): yield 1',
      match: 'match 1:\n  case 1: pass',
      del: 'a = [1]\ndel a[0]',
      decorators: 'def twice(f): return f\n@twice\ndef f(): pass',
      'str.format': '"{}".format(1)',
      '% formatting': '"%d" % 1',
      '{x:,}': 'f"{1000:,}"',
      'slice assignment': 'a = [1]\na[0:1] = []',
      swaps: 'a = [1, 2]\na[0], a[1] = a[1], a[0]',
      'math.factorial': 'import math\nmath.factorial(21)',
      'math.comb': 'import math\nmath.comb(100, 50)',
    };
    for (const [words, code] of Object.entries(missing)) {
      expect(description).toContain(words);
      expect(await run(code)).toMatchObject({ status: 'error', code });
    }
  });
});
