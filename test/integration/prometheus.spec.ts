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

describeWith('prometheus', 'promtool')('a real Prometheus', () => {
  it('answers every query of the dashboard, and raises each alert for its cause', async () => {
    const folder = temporaryDirectory();
    closedLater({ close: folder.remove });
    const file = (name: string, text: string) => (
      writeFileSync(join(folder.path, name), text),
      join(folder.path, name)
    );
    const { gateway, upstream, scrape } = await openShop({
      env: { GATEWAY_API_KEY: 'key' },
      agents: { orders: { knowledge: ['policies'] } },
      model: { retries: 0, max_concurrency: 1, breaker: { failures: 2 } },
      config: { knowledge: { policies: {} }, monitor: { enabled: true, dir: file('not-a-folder', '') } },
    });
    const client = gateway.with({ authorization: 'Bearer key' });
    const ask = (content: string) => client.call('POST', '/agent/query', { content });

    const config = parse(deployed('prometheus/prometheus.yml'));
    config.global = { scrape_interval: '250ms', evaluation_interval: '250ms' };
    config.scrape_configs[0].authorization.credentials_file = file('key', 'key');
    config.scrape_configs[0].static_configs[0].targets = [new URL(gateway.url).host];
    file('alerts.yml', deployed('prometheus/alerts.yml'));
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
    // Prometheus takes five seconds to find its targets.
    await until(async () => (await raised().catch((): string[] => [])).includes('GatewayDown'));
    await until(async () => (await raised()).length === 0);

    const { panels } = JSON.parse(deployed('grafana/dashboard.json'));
    let unanswered: string[] = panels.flatMap(({ targets }: any) => targets.map(({ expr }: any) => expr));
    await until(async () => {
      for (const question of ['lookup', 'pay', 'refund', 'search_knowledge', 'fail']) await ask(question);
      await (await client.stream('/agent/stream', { content: 'hello' })).done;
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
    await until(async () => (await raised()).includes('BreakerOpen'));
    expect(await raised()).toEqual(
      expect.arrayContaining(['WriteOfUnknownOutcome', 'RunsFailing', 'ApprovalsWaiting', 'TelemetryDropped']),
    );
    expect(await hasValue('agent_gateway_store_up == 1')).toBe(true);

    const own = (await scrape('key')).split('\n').filter((line) => line.includes('agent_gateway_'));
    const lint = spawnSync('promtool', ['check', 'metrics'], { input: `${own.join('\n')}\n`, encoding: 'utf8' });
    expect([lint.status, lint.stderr]).toEqual([0, '']);
  }, 120_000);
});
