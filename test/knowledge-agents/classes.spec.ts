import { Injectable } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import {
  Agent,
  type AgentDefinition,
  AgentGatewayModule,
  type Passage,
  type RetrieverDefinition,
  RetrieverProvider,
  type Search,
} from '../../src/index.js';
import { ScriptedModel } from '../../src/testing/index.js';
import { Client } from '../support/client.js';
import { emptyDirectory, kept } from '../workflows/harness.js';

@Injectable()
class TicketService {
  readonly searches: Search[] = [];
}

@RetrieverProvider('tickets')
class TicketRetriever implements RetrieverDefinition {
  constructor(private readonly tickets: TicketService) {}

  readonly description = 'Solved tickets.';
  readonly topK = 1;
  readonly timeout = '200ms';

  async search(search: Search): Promise<Passage[]> {
    this.tickets.searches.push(search);
    if (search.query === 'hang') await new Promise(() => undefined);
    if (search.query === 'throw') throw new Error('The password is wrong.');
    return ['t1', 't2'].map((documentId) => ({ documentId, title: 'Login', text: 'Reset it.', score: 1 }));
  }
}

@Agent('support')
class SupportAgent implements AgentDefinition {
  readonly instructions = 'Help.';
  readonly knowledge = [{ name: 'tickets', bind: { owner: 'user_id' } }];
  readonly retrieval = 'prefetch';
}

async function start(...providers: any[]) {
  const models = [new ScriptedModel('main', ['Answer.'])];
  const env = { DATA_DIR: emptyDirectory(), LOG_LEVEL: 'silent' };
  const imports = [AgentGatewayModule.forRoot({ models, config: {}, env, managementRoutes: true })];
  const module = await Test.createTestingModule({ imports, providers: [TicketService, ...providers] }).compile();
  const app = kept(module.createNestApplication(new FastifyAdapter()));
  await app.listen(0, '127.0.0.1');
  return { gateway: new Client(await app.getUrl()), searches: app.get(TicketService).searches };
}

it('a class retrieves for an agent class, and for the search route', async () => {
  const { gateway, searches } = await start(TicketRetriever, SupportAgent);
  const { data } = await gateway.query({ content: 'Login?', user_id: 'ann' });
  expect(data.sources).toMatchObject([{ knowledge: 'tickets', document_id: 't1' }]);
  expect(searches).toMatchObject([{ query: 'Login?', tenant: 'default', filter: { owner: 'ann' }, topK: 1 }]);

  const search = (query: string) => gateway.post('/knowledge/tickets/search', { query, top_k: 2 });
  expect((await search('login')).data.items).toHaveLength(2);
  const [hung, thrown] = [await search('hang'), await search('throw')];
  expect([hung.status, hung.body.message]).toEqual([503, expect.stringContaining('within 200 ms')]);
  expect([thrown.status, thrown.text]).toEqual([503, expect.not.stringContaining('password')]);
});

it('start-up names the class that is not right', async () => {
  @RetrieverProvider('empty')
  class Empty {}

  await expect(start(Empty)).rejects.toThrow(/Empty\.search/);
  await expect(start(SupportAgent)).rejects.toThrow(
    /SupportAgent\.knowledge\[0\]: There is no knowledge base "tickets"/,
  );
});

it('an agent with its own reply() searches by a call, and prefetches for what it generates', async () => {
  @Agent('own')
  class OwnAgent implements AgentDefinition {
    readonly knowledge = ['tickets'];
    readonly retrieval = 'both';
    readonly reply: AgentDefinition['reply'] = async (turn) => {
      await turn.call('search', 'search_knowledge', { query: 'Called.' });
      return turn.generate('write', 'Answer.', 'Generated.');
    };
  }

  const { gateway, searches } = await start(TicketRetriever, OwnAgent);
  expect((await gateway.query({ content: 'Go.' })).data.sources).toMatchObject([{ document_id: 't1' }]);
  expect(searches).toMatchObject([{ query: 'Called.' }, { query: 'Generated.' }]);
});
