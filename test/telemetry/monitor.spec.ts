import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { HourlyFiles, maxBacklogCharacters } from '../../src/observability/hourly-files.js';
import { until } from '../support/client.js';
import { temporaryDirectory } from '../support/gateway.js';
import { closedLater, openShop } from './shop.js';

let dir: string;

beforeEach(() => {
  const { path, remove } = temporaryDirectory();
  closedLater({ close: remove });
  dir = join(path, 'monitor');
});

const filesIn = (folder: string) => (existsSync(join(dir, folder)) ? readdirSync(join(dir, folder)).sort() : []);
const recordsIn = (folder: string) =>
  filesIn(folder)
    .flatMap((file) =>
      readFileSync(join(dir, folder, file), 'utf8')
        .trimEnd()
        .split('\n'),
    )
    .map((line) => JSON.parse(line));

/** Closing writes what is left. */
async function recordsOf(question: string, options: any = {}) {
  const { ask, gateway } = await openShop({ config: { monitor: { enabled: true, dir } }, ...options });
  const { body } = await ask(question, { user_id: 'ann' });
  await gateway.close();
  return { run: body.data, calls: recordsIn('llm_invocation'), runs: recordsIn('agent_invocation') };
}

describe('monitor files', () => {
  it('hold each model call and run, masked, in files of their hour', async () => {
    const { run, calls, runs } = await recordsOf('lookup password=hunter2');
    const date = expect.stringMatching(/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$/);
    const facts = { date, trace_id: run.trace_id, run_id: run.run_id, user_id: 'ann', duration_ms: expect.any(Number) };
    expect(runs).toMatchObject([
      {
        ...facts,
        source: 'orders',
        agent_input: { input: 'lookup password=***' },
        agent_output: { output: 'It has shipped.' },
        input_tokens: 20,
      },
    ]);
    expect(calls).toMatchObject([
      { ...facts, source: 'small.call', llm_output: '', reply: { parts: [{ type: 'tool_call', name: 'lookup' }] } },
      { ...facts, llm_input: { kwargs: { instructions: 'Help with orders.' } }, llm_output: 'It has shipped.' },
    ]);
    expect(JSON.stringify(calls)).toContain('sent');
    expect(JSON.stringify(calls)).not.toMatch(/hunter2|13800138000|a@b\.example/);
    const hourOf = ({ date }: any) => date.slice(0, 13).replace(' ', '-');
    expect(filesIn('agent_invocation')).toEqual([`agent_orders_${hourOf(runs[0])}.jsonl`]);
    expect(filesIn('llm_invocation')).toContain(`llm_${hourOf(calls[0])}.jsonl`);
    expect(Math.abs(new Date(runs[0].date).getTime() - Date.parse(run.finished_at))).toBeLessThan(60_000);
  });

  it('hold a failure with what was asked', async () => {
    const { run, calls, runs } = await recordsOf('fail');
    expect(calls).toMatchObject([{ llm_output: null, error: run.error.error }]);
    expect(runs).toMatchObject([{ status: 'failed', agent_input: { input: 'fail' }, agent_output: { output: null } }]);
  });

  it('hold the calls of a model class', async () => {
    const usage = { inputTokens: 1, outputTokens: 2 };
    const generate = async () => ({ blocks: [{ type: 'text', text: 'Mine.' }], finish: 'stop', usage, model: 'main' });
    const { calls } = await recordsOf('hello', { models: [{ name: 'main', contextWindow: 9000, generate }] });
    expect(calls).toMatchObject([{ source: 'main.call', llm_output: 'Mine.', output_tokens: 2 }]);
  });

  it.each([
    ['nothing', {}, 4, ['clerk', 'orders']],
    ['a sub-agent and its model calls', { agents: { clerk: { tracing: false } } }, 2, ['orders']],
    ['an agent and all that it asks', { agents: { orders: { tracing: false } } }, 0, []],
    ['a model', { model: { tracing: false } }, 0, ['clerk', 'orders']],
  ])('leave out %s when told so', async (_name, options, modelCalls, agents) => {
    const { calls, runs } = await recordsOf('clerk', options);
    expect([calls.length, runs.map(({ source }) => source)]).toEqual([modelCalls, agents]);
  });

  it('are not written unless enabled, whatever an agent or a model says', async () => {
    const tracing = { tracing: true };
    await recordsOf('lookup', { config: { monitor: { dir } }, agents: { orders: tracing }, model: tracing });
    expect(existsSync(dir)).toBe(false);
  });

  it('go after seven days, and other files stay', async () => {
    mkdirSync(join(dir, 'llm_invocation'), { recursive: true });
    const days = { 'llm_2020-01-01-00.jsonl': 7.1, 'llm_2020-01-02-00.jsonl': 6.9, 'notes.jsonl': 100 };
    for (const [name, age] of Object.entries(days)) {
      const [path, time] = [join(dir, 'llm_invocation', name), new Date(Date.now() - age * 86_400_000)];
      writeFileSync(path, '');
      utimesSync(path, time, time);
    }
    await openShop({ config: { monitor: { enabled: true, dir } } });
    await until(() => filesIn('llm_invocation').length < 3);
    expect(filesIn('llm_invocation')).toEqual(['llm_2020-01-02-00.jsonl', 'notes.jsonl']);
  });

  it('fail no run when they cannot be written, count what is lost, and go on afterwards', async () => {
    writeFileSync(dir, 'not a folder');
    const { ask, metric, gateway } = await openShop({ config: { monitor: { enabled: true, dir } } });
    expect((await ask('lookup')).status).toBe(200);
    await until(async () => (await metric('telemetry_dropped_total{destination="monitor"}')) === 3);
    expect(gateway.logs.filter(({ msg }) => msg.startsWith('Monitor files'))).toHaveLength(1);

    rmSync(dir);
    await ask('hello');
    await gateway.close();
    expect(recordsIn('llm_invocation')).toHaveLength(1);
  });

  it('keep a bounded backlog', async () => {
    let dropped = 0;
    const files = new HourlyFiles(dir, 1000, (lines) => (dropped += lines));
    for (let line = 0; line < 5; line++) files.append('a.jsonl', 'x'.repeat(maxBacklogCharacters / 2));
    await files.close();
    expect(dropped).toBe(2);
  });
});
