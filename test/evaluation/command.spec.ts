import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { junit } from '../../src/cli/eval/junit.js';
import { closing, modelAt, project } from '../cli/command.js';
import { Gate } from '../support/backend.js';
import { builtMain, startGateway } from '../support/gateway.js';
import { startUpstream } from '../support/upstream.js';

const example = (name: string) => fileURLToPath(new URL(`../../examples/${name}`, import.meta.url));

/** The demo's order service and stand-in model, in a process of their own. */
async function startDemo() {
  const script = `const [orders, model] = await Promise.all([import('./order-service.mjs'), import('./stand-in-model.mjs')]);
    console.log(await orders.startOrderService(), (await model.startStandInModel()).url);`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', script], { cwd: example('demo') });
  closing({ close: () => child.kill() });
  const [ORDER_SERVICE_URL, OPENAI_BASE_URL] = String(await once(child.stdout, 'data'))
    .trim()
    .split(' ');
  const env = { ORDER_SERVICE_URL, OPENAI_BASE_URL, OPENAI_MODEL: 'stand-in' };
  return { ...closing(await startGateway({ config: example('demo/gateway.yaml'), env })), orders: ORDER_SERVICE_URL };
}

async function startEcho(handler: any = ({ messages }: any) => JSON.stringify(messages.at(-1).content)) {
  const upstream = closing(await startUpstream(handler));
  const config = { models: { main: modelAt(upstream.url) }, agents: { echo: { instructions: 'Echo.' } } };
  return closing(await startGateway({ config }));
}

it.each(['orders.csv', 'orders.jsonl'])(
  "passes the example %s on the demo's agent, without a refund",
  async (name) => {
    const { url, orders } = await startDemo();
    const { code, stdout } = await project().run([
      'eval',
      example(`evaluation/${name}`),
      '--url',
      url,
      '--threshold',
      '100%',
    ]);
    expect([code, stdout]).toEqual([0, expect.stringMatching(/Accuracy +100% \(3 of 3 cases\)/)]);
    expect(stdout).not.toContain('Hallucination');
    expect(await (await fetch(`${orders}/orders/12345`)).json()).toMatchObject({ refunded: 0 });
  },
  60_000,
);

it('shows the manual an example from the file', () => {
  const [, shown] = /```csv\n(.*?)```/s.exec(readFileSync(example('../docs/evaluation.md'), 'utf8'))!;
  expect(readFileSync(example('evaluation/orders.csv'), 'utf8')).toContain(shown);
});

it('tells a missed threshold from an error, writes JUnit and compares', async () => {
  const { url } = await startEcho();
  const cases = (expected: string) => `input,expected_output\napple,apple\npear\u001b[2J,${expected}`;
  const { run, read } = project({ 'old.csv': cases('plum'), 'new.csv': cases('pear'), 'bad.csv': cases('') });
  const evaluate = (...args: string[]) => run(['eval', ...args, '--url', url]);

  const old = await evaluate('old.csv', '--threshold', '0.6', '--junit', 'out/results.xml');
  expect(old).toMatchObject({ code: 4, stdout: expect.stringMatching(/FAILED case 2.*expected +plum/s) });
  expect(old.stdout).not.toContain('\u001b');
  expect(read('out/results.xml')).toContain('tests="2" failures="1" errors="0"');
  const [, id] = /Evaluation +(\w+)/.exec(old.stdout)!;
  const [fixed, bad, usage] = await Promise.all([
    evaluate('new.csv', '--compare', id),
    evaluate('bad.csv'),
    evaluate('new.csv', '--threshold', '90'),
  ]);
  expect(fixed).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/accuracy +50% +100% +\+50%.*FIXED \w+: pear/s),
  });
  expect(bad).toMatchObject({ code: 1, stderr: expect.stringMatching('Line 3') });
  expect(usage.code).toBe(2);
}, 60_000);

it('cancels its evaluation at Ctrl-C', async () => {
  const gate = new Gate();
  const gateway = await startEcho(gate.before('Late.'));
  const cwd = project({ 'cases.csv': 'input,expected_output\na,b' }).path();
  const child = spawn(process.execPath, [builtMain, 'eval', 'cases.csv', '--url', gateway.url], { cwd, env: {} });
  closing({ close: () => child.kill('SIGKILL') });
  await new Promise((resolve) =>
    child.stderr.on('data', (text) => String(text).includes('0/1 cases') && resolve(text)),
  );
  child.kill('SIGINT');
  expect([(await once(child, 'exit'))[0], (await gateway.get('/evaluations')).data.items[0].status]).toEqual([
    130,
    'cancelled',
  ]);
}, 60_000);

const hasPython = spawnSync('python3', ['--version']).status === 0;

(hasPython || process.env.CI ? it : it.skip)('writes XML that another parser reads, whatever the text', () => {
  const text = '<a b="c">&amp; ]]> \0\u001b\ud800\uffff\n中😀';
  const failed: any = { id: text, status: 'failed', input: text, output: text, reason: text };
  const input = junit({ name: text, agent: text, status: 'cancelled', report: { failed: 1 } } as any, [failed]);
  const program = `import sys, json, xml.etree.ElementTree as E; s = E.parse(sys.stdin.buffer)
print(json.dumps([s.find('*/failure').get('message'), len(s.findall('*/error'))]))`;
  const { stdout } = spawnSync('python3', ['-c', program], { input, encoding: 'utf8' });
  expect(JSON.parse(stdout)).toEqual(['<a b="c">&amp; ]]> \ufffd\ufffd\ufffd\ufffd\n中😀', 1]);
});
