import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { ValidationPipe } from '@nestjs/common';
import { map } from 'rxjs';
import { AgentGatewayModule, type AgentGatewayOptions } from '../../src/index.js';
import { type Backend, startBackend } from '../support/backend.js';
import { type Gateway, startGateway, temporaryDirectory } from '../support/gateway.js';
import { type Handler, type Outcome, startUpstream, type Upstream } from '../support/upstream.js';

export const keys = {
  all: 'the-key-with-every-role-0123456789',
  narrow: 'the-key-for-one-agent-0123456789ab',
  approver: 'the-key-that-only-approves-0123456',
};
export const refund = (amount = 5, text?: string) => ({ text, calls: [{ name: 'refund', arguments: { amount } }] });
export const lookUp = (text?: string) => ({ text, calls: [{ name: 'get_order' }] });
export const askUser = {
  calls: [{ name: 'ask_user', arguments: { question: 'Which one?', options: ['Red', 'Blue'] } }],
};

/** A model, a backend and a gateway, for the enclosing `describe`. */
export function useDesk() {
  const desk = {
    upstream: undefined as unknown as Upstream,
    backend: undefined as unknown as Backend,
    gateway: undefined as unknown as Gateway,
    cleanUps: [] as (() => unknown)[],

    config(more: object = {}): any {
      const model = { base_url: desk.upstream.url, model: 'fake', retries: 0, breaker: { failures: 1000 } };
      const amount = { type: 'object', properties: { amount: { type: 'number' } } };
      const instructions = 'Help.';
      return {
        models: { main: { ...model, params: { temperature: 0.1 } }, retrying: { ...model, retries: 1 } },
        tools: {
          get_order: { description: 'Look up.', http: { url: `${desk.backend.url}/orders` } },
          refund: {
            description: 'Refund.',
            parameters: amount,
            http: { method: 'POST', url: `${desk.backend.url}/refunds` },
            approval: 'args.amount > 500',
          },
        },
        agents: {
          orders: { description: 'Refunds orders.', instructions, tools: ['get_order', 'refund'], ask_user: true },
          reader: { instructions, tools: ['get_order'], max_output_tokens: 100 },
          persistent: { instructions, model: 'retrying', tools: ['refund'] },
          polite: { instructions, fallback_reply: 'We are busy.' },
          hidden: { instructions, internal: true },
          triage: { pipeline: ['hidden', 'reader'] },
        },
        auth: {
          keys: [
            { key: keys.all, tenant: 'acme', roles: ['invoke', 'approve', 'admin'] },
            { key: keys.narrow, tenant: 'acme', roles: ['invoke'], agents: ['reader'] },
            { key: keys.approver, tenant: 'acme', roles: ['approve'] },
          ],
        },
        sessions: { lease: '5m' },
        ...more,
      };
    },

    /** The model's next replies. The last one repeats. */
    script(...steps: (Outcome | Handler)[]) {
      desk.upstream.handler = (...request) => {
        const step = steps.length > 1 ? steps.shift() : steps[0];
        return typeof step === 'function' ? step(...request) : step;
      };
    },

    get native() {
      return desk.gateway.with({ authorization: `Bearer ${keys.all}` });
    },
    get refunds() {
      return desk.backend.ledger.filter(({ path }) => path === '/refunds').length;
    },
    /** What the model was sent last, without the note of the date. */
    get prompt(): string[] {
      const { messages } = desk.upstream.requests.at(-1);
      return messages.map(
        ({ role, content }: any) => `${role}: ${role === 'user' ? content.split('\n\n')[0] : content}`,
      );
    },

    async start(more: object = {}, env: Record<string, string | undefined> = {}) {
      const gateway = await startGateway({ config: desk.config(more), env });
      desk.cleanUps.push(gateway.close);
      return gateway;
    },

    /** An application with a strict global pipe and an envelope of its own. Resolves to its address. */
    async host(platform: string, options: AgentGatewayOptions = {}) {
      const { path, remove } = temporaryDirectory();
      const env = { DATA_DIR: path, LOG_LEVEL: 'silent' };
      const imports = [AgentGatewayModule.forRoot({ config: desk.config(), env, ...options })];
      const module = await Test.createTestingModule({ imports }).compile();
      const adapter: any = platform === 'Express' ? new ExpressAdapter() : new FastifyAdapter();
      const app = module.createNestApplication(adapter, { logger: false, forceCloseConnections: true });
      app.useGlobalPipes(new ValidationPipe({ whitelist: true, forbidNonWhitelisted: true }));
      app.useGlobalInterceptors({ intercept: (_context, next) => next.handle().pipe(map((data) => ({ data }))) });
      desk.cleanUps.push(remove, () => app.close());
      await app.listen(0, '127.0.0.1');
      return app.getUrl();
    },
  };

  beforeAll(async () => {
    [desk.upstream, desk.backend] = await Promise.all([startUpstream(), startBackend()]);
    desk.gateway = await startGateway({ config: desk.config() });
  });
  beforeEach(() => {
    desk.upstream.requests.length = desk.backend.ledger.length = 0;
    desk.backend.handler = () => undefined;
    desk.script('Hello there.');
  });
  afterEach(async () => {
    for (const cleanUp of desk.cleanUps.splice(0).reverse()) await cleanUp();
    expect(desk.upstream.violations.splice(0)).toEqual([]);
  });
  afterAll(async () => {
    await desk.gateway.close();
    await Promise.all([desk.upstream.close(), desk.backend.close()]);
  });
  return desk;
}
