import { z } from 'zod';
import { AuditTrail } from '../src/access/audit.js';
import { Quotas } from '../src/access/quotas.js';
import { AgentRegistry } from '../src/agents/registry.js';
import { loadSettings } from '../src/config/settings.js';
import { GatewayError } from '../src/core/errors.js';
import { resultOf } from '../src/core/messages.js';
import type { Model, ModelRequest } from '../src/core/model.js';
import { Models } from '../src/models/models.js';
import { combineTracers, createLogger, readTraceContext } from '../src/observability/index.js';
import { Attendance } from '../src/runs/asking/attendance.js';
import { Runtime } from '../src/runs/runtime.js';
import { runView } from '../src/runs/views/run.js';
import { openStore } from '../src/store/open.js';
import type { Store } from '../src/store/store.js';
import { defineTool } from '../src/tools/define-tool.js';
import { temporaryDirectory } from './support/gateway.js';
import { hasRedis, startRedis } from './support/redis.js';

const logger = createLogger('silent');
const viewer = { tenant: 'default' };
const plan = [['look_up', 'look_up_too'], ['reserve', 'send_mail', 'refund'], ['ship']];

/** Follows the plan, whatever the results are. */
function plannedModel(asked: number[]): Model {
  const generate = async ({ messages }: ModelRequest) => {
    const step = messages.filter(({ role }) => role === 'assistant').length;
    const statuses = messages.flatMap((message) => resultOf(message)?.status ?? []);
    const calls = plan[step]?.map((name) => ({ type: 'tool_call', id: name, name, arguments: '{}' }) as const);
    asked.push(step);
    const blocks = calls ?? [{ type: 'text', text: statuses.join(' ') } as const];
    return { blocks, finish: 'stop', usage: { inputTokens: 1, outputTokens: 1 }, model: 'main' } as const;
  };
  return { name: 'main', contextWindow: 100_000, generate };
}

/** A replica's view of the store, which is gone for good just before or just after its nth commit. */
function dying(store: Store, commits: number, applied: boolean, onDeath: () => void): Store {
  let dead = false;
  const down = () => Promise.reject(new GatewayError('store_unavailable', 'Dead.'));
  const commit: Store['commit'] = async (change, selection) => {
    if (!change.append?.length || --commits > 0) return store.commit(change, selection);
    dead = true;
    if (applied) await store.commit(change, selection);
    onDeath();
    return down();
  };
  return new Proxy(store, {
    get(target: any, name) {
      if (typeof target[name] !== 'function') return target[name];
      return (...args: unknown[]) => (dead ? down() : (name === 'commit' ? commit : target[name]).apply(target, args));
    },
  });
}

describe.each(['embedded', ...(hasRedis ? ['redis'] : [])])('a run whose replica stops, on the %s store', (kind) => {
  const directory = temporaryDirectory();
  let redis: Awaited<ReturnType<typeof startRedis>> | undefined;
  beforeAll(async () => void (redis = kind === 'redis' ? await startRedis() : undefined));
  afterAll(async () => {
    await redis?.close();
    directory.remove();
  });

  async function scenario(commits: number, applied: boolean, idempotencyKey?: string) {
    const name = `${commits}-${applied}-${idempotencyKey}`;
    const env = { DATA_DIR: `${directory.path}/${name}`, REDIS_URL: redis?.url, REDIS_PREFIX: name };
    const settings = loadSettings({ config: { sessions: { lease: '2s' } }, env, requireModel: false });
    const asked: number[] = [];
    const ledger: { tool: string; key: string }[] = [];
    const effects = { look_up: 'read', look_up_too: 'read', reserve: 'idempotent' } as Record<string, any>;
    const tools = plan.flat().map((tool) =>
      defineTool({
        name: tool,
        description: tool,
        input: z.object({}),
        effect: effects[tool] ?? 'write',
        approval: tool === 'refund' && idempotencyKey !== undefined,
        timeout: '1s',
        run: (_args, { idempotencyKey: key }) => ledger.push({ tool, key }),
      }),
    );
    const models = new Models({}, [plannedModel(asked)], logger);
    const definition = { instructions: 'Help.', tools };
    const agents = await AgentRegistry.load(
      settings,
      [{ name: 'shop', className: 'Shop', definition }],
      models,
      logger,
    );
    const { store, jobs } = await openStore(settings.store, logger);
    const parts = {
      jobs,
      agents,
      tracer: combineTracers([], logger),
      logger,
      settings: settings.file,
      contextWindow: 1,
      audit: new AuditTrail(store, settings.file.audit.ttl, (value) => value),
      quotas: () => new Quotas(settings.file.limits, store),
    };

    /** What a client does: asks with its key, and approves what it is asked to. */
    const converse = async ({ runs }: Runtime) => {
      const attend = () => new Attendance({ trace: readTraceContext(undefined, undefined) });
      const query = { ...viewer, sessionId: 's', content: 'Go.', idempotencyKey };
      let run = runView(await runs.ask(query, attend()));
      while (run.pending[0])
        run = runView(await runs.decide(viewer, run.pending[0].id, { verdict: 'approved' }, attend()));
      return run;
    };

    let died = false;
    const first = new Runtime({ ...parts, store: dying(store, commits, applied, () => (died = true)) });
    const delivered = await converse(first).catch((error) => expect(error.error).toBe('store_unavailable'));
    await first.drain(0);
    const second = new Runtime({ ...parts, store });
    second.start();
    const run = delivered ?? (await converse(second));
    const { items: messages } = await second.reader.messages(viewer, 's', { limit: 100 });
    await second.drain(0);
    for (const resource of [jobs, store, agents, models]) await resource.close();
    return { died, run, ledger, asked, messages, applied };
  }

  it.each([
    ['with a key and an approval', 'k'],
    ['without a key', undefined],
  ])('goes on from every boundary of its journal, %s, and repeats no finished step or write', async (_case, key) => {
    const boundaries = Array.from({ length: 16 }, (_, index) => index + 1);
    const outcomes = await Promise.all(
      boundaries.flatMap((commits) => [scenario(commits, false, key), scenario(commits, true, key)]),
    );

    // The last of them outlive the run, so every boundary has been tried.
    expect(outcomes.at(-1)!.died).toBe(false);
    expect(outcomes.filter(({ died }) => died).length).toBeGreaterThanOrEqual(20);
    expect(outcomes.some(({ run }) => run.content!.includes('unknown'))).toBe(true);
    for (const { run, ledger, asked, messages, applied } of outcomes) {
      expect(run.status).toBe('completed');
      expect(run.tool_calls.map(({ name }) => name)).toEqual(plan.flat());
      expect(run.content).toBe(run.tool_calls.map(({ status }) => status).join(' '));
      expect(messages).toHaveLength(1 + plan.length + plan.flat().length + 1);
      // Only a reply that was not stored is asked for again.
      expect(asked.length).toBeLessThanOrEqual(plan.length + (applied ? 1 : 2));
      for (const { name, status } of run.tool_calls) {
        const calls = ledger.filter(({ tool }) => tool === name);
        const writes = ['send_mail', 'refund', 'ship'].includes(name);
        expect(writes ? ['ok', 'unknown'] : ['ok']).toContain(status);
        expect(calls.length).toBeLessThanOrEqual(writes ? 1 : 2);
        if (status === 'ok') expect(new Set(calls.map(({ key }) => key)).size).toBe(1);
      }
    }
  });
});
