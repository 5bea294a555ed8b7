import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseJson } from '../../src/core/json.js';
import { builtMain } from '../support/gateway.js';
import { fixtures, restore, type Servers } from './snapshot.js';
import { downtimeMs, hasKnowledge, recordedAt, startWorld, type World } from './world.js';

export const versionsWith = (name: string) =>
  readdirSync(fixtures).filter((version) => existsSync(join(fixtures, version, name)));

/** Starts today's build on a recording, and declares the tests that every recording must pass. */
export function upgraded(version: string, name: string, servers: () => Promise<Servers>) {
  const folder = join(fixtures, version, name);
  const linesOf = (file: string): any[] =>
    readFileSync(join(folder, file), 'utf8')
      .trim()
      .split('\n')
      .map((line) => parseJson(line));
  const now = { notes: linesOf('notes.jsonl')[0] } as {
    notes: any;
    world: World;
    gateway: Awaited<ReturnType<World['startGateway']>>;
  };

  beforeAll(async () => {
    const env = await servers();
    now.world = await startWorld(version);
    await restore(folder, now.world.data, env);
    now.gateway = await now.world.startGateway(builtMain, recordedAt + downtimeMs, env);
  });
  afterAll(() => now.world.close());

  it('gives the replies that the release gave, with new fields at most', async () => {
    for (const { path, reply } of linesOf('replies.jsonl'))
      expect({ path, data: (await now.gateway.get(path)).data }).toMatchObject({ path, data: reply.data });
  });

  if (!hasKnowledge(version)) return now;

  it('finds documents by their words, metadata and stored vectors', async () => {
    const first = async (query: string, filter?: object) =>
      (await now.gateway.post('/knowledge/policies/search', { query, filter })).data.items[0]?.document_id;
    expect(await first('money')).toBe('refunds');
    expect(await first('包裹')).toBe('delivery');
    expect(await first('days', { region: 'eu' })).toBe('refunds');
    expect(now.world.embedded).toEqual(['money', '包裹', 'days']);
  });

  it("recalls a user's memories", async () => {
    await now.gateway.query({ agent: 'friend', user_id: 'bob', content: 'What about dinner?' });
    expect(JSON.stringify(now.world.upstream.requests)).toContain('Bob is vegetarian.');
  });

  return now;
}
