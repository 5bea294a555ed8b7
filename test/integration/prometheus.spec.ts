import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { until } from '../support/client.js';
import { temporaryDirectory } from '../support/gateway.js';
import { describeWith, startProgram } from '../support/programs.js';
import { freePort } from '../support/redis.js';
import { closedLater, openShop } from '../telemetry/shop.js';

const deployed = (path: string) => readFileSync(new URL(`../../deploy/${path}`, import.meta.url), 'utf8');
const unknownWrite = 'WriteOfUnknownOutcome';

describeWith('prometheus', 'promtool')('a real Prometheus', () => {
  let folder: ReturnType<typeof temporaryDirectory>;
  const file = (name: string, text: string) => (writeFileSync(join(folder.path, name), text), join(folder.path, name));
  beforeEach(() => {
    folder = temporaryDirectory();
    closedLater({ close: folder.remove });
    file('alerts.yml', deployed('prometheus/alerts.yml'));
  });

  it.each([
    [
      'a write that a new replica counted before its first scrape',
      { writes: '1x30', started: '0x30' },
      5,
      unknownWrite,
    ],
    ['a write that a restarted replica counted so', { writes: '1x30', started: '0x19 1200x10' }, 25, unknownWrite],
    ['a write of an older replica', { writes: '0x19 1x10', started: '0x30' }, 25, unknownWrite],
    ['a lost store', { writes: '0x30', started: '0x30', store: '0x30' }, 5, 'StoreUnreachable'],
    ['nothing, once a write is old', { writes: '1x30', started: '0x30' }, 25, undefined],
    ['nothing, when a replica only starts', { writes: '0x30', started: '0x30' }, 5, undefined],
  ])('pages for %s', (_, { writes, started, store = '1x30' }: any, minute, alert) => {
    const input_series = Object.entries({
      agent_gateway_unknown_writes_total: writes,
      process_start_time_seconds: started,
      agent_gateway_store_up: store,
    }).map(([name, values]) => ({ series: `${name}{job="gateway",instance="one"}`, values }));
    const check = {
      expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
      eval_time: `${minute}m`,
      exp_samples: alert ? [{ labels: `{alertname="${alert}"}`, value: 1 }] : [],
    };
    const tests = { rule_files: ['alerts.yml'], tests: [{ interval: '1m', input_series, promql_expr_test: [check] }] };
    const run = spawnSync('promtool', ['test', 'rules', file('tests.yml', stringify(tests))], { encoding: 'utf8' });
    expect([run.status, run.stderr]).toEqual([0, '']);
  });

  it('answers every query of the dashboard, and raises each alert for its cause', async () => {
    const { gateway, upstream, scrape } = await openShop({
      env: { GATEWAY_API_KEY: 'key' },
      agents: { orders: { knowledge: ['policies'] } },
      model: { retries: 0, max_concurrency: 1, breaker: { failures: 2 } },
      config: { knowledge: { policies: {} }, monitor: { enabled: true, dir: file('not-a-folder', '') } },
    });
    const client = gateway.with({ authorization: 'Bearer key' });
    const ask = (content: string) => client.call('POST', '/agent/query', { content });

    const config = parse(deployed('prometheus/prometheus.yml'));
    // The interval is also the time that a scrape may take.
    config.global = { scrape_interval: '1s', evaluation_interval: '250ms' };
    config.scrape_configs[0].authorization.credentials_file = file('key', 'wrong');
    config.scrape_configs[0].static_configs[0].targets = [new URL(gateway.url).host];
    const address = `127.0.0.1:${await freePort()}`;
    closedLater(
      startProgram('prometheus', [
        `--config.file=${file('prometheus.yml', stringify(config))}`,
        `--storage.tsdb.path=${folder.path}/data`,
        `--web.listen-address=${address}`,
      ]),
    );
    const api = async (path: string) => ((await (await fetch(`http://${address}/api/v1/${path}`)).json()) as any).data;
    const hasValue = async (query: string) => {
      const { result } = await api(`query?${new URLSearchParams({ query: query.replace('$__rate_interval', '1m') })}`);
      return result.some(({ value }: any) => value[1] !== 'NaN');
    };
    const raised = async (): Promise<string[]> =>
      (await api('alerts')).alerts.map(({ labels }: any) => labels.alertname);
    await until(async () => (await raised().catch((): string[] => [])).includes('GatewayDown'));
    file('key', 'key');
    await until(async () => (await raised()).length === 0);

    const { panels } = JSON.parse(deployed('grafana/dashboard.json'));
    let unanswered: string[] = panels.flatMap(({ targets }: any) => targets.map(({ expr }: any) => expr));
    await until(async () => {
      for (const question of ['lookup', 'pay', 'refund', 'search_knowledge', 'fail']) await ask(question);
      await (
        await client.stream('/agent/stream', { content: 'hello' })
      ).done;
      const answered = await Promise.all(unanswered.map(hasValue));
      return (unanswered = unanswered.filter((_, index) => !answered[index])).length === 0;
    }).catch(() => undefined);
    expect(unanswered).toEqual([]);

    let release = () => {};
    const held = new Promise<void>((resolve) => (release = resolve));
    upstream.handler = () => held.then(() => ({ status: 503 }));
    const asked = [ask('one'), ask('two')];
    await until(async () => (await raised()).includes('ModelQueueing'));
    release();
    await Promise.all(asked);
    let silent = ['BreakerOpen', unknownWrite, 'RunsFailing', 'ApprovalsWaiting', 'TelemetryDropped'];
    await until(async () => {
      const now = await raised();
      return (silent = silent.filter((name) => !now.includes(name))).length === 0;
    }).catch(() => undefined);
    expect(silent).toEqual([]);
    await until(() => hasValue('process_start_time_seconds and on (job, instance) agent_gateway_store_up == 1'));

    const own = (await scrape('key')).split('\n').filter((line) => line.includes('agent_gateway_'));
    const lint = spawnSync('promtool', ['check', 'metrics'], { input: `${own.join('\n')}\n`, encoding: 'utf8' });
    expect([lint.status, lint.stderr]).toEqual([0, '']);
  }, 120_000);
});
