import { type Client, until } from '../support/client.js';

export const ended = (gateway: Client, id: string) =>
  until(async () => {
    const { data } = await gateway.get(`/evaluations/${id}`);
    return data.status !== 'running' && data;
  });

export const resultsOf = async (gateway: Client, id: string): Promise<any[]> =>
  (await gateway.get(`/evaluations/${id}/cases`)).data.items;

export async function begin(gateway: Client, body: object, options = {}): Promise<string> {
  const { status, body: reply } = await gateway.post('/evaluations', body, options);
  expect([status, reply.message]).toEqual([202, 'ok']);
  return reply.data.id;
}

/** The finished evaluation, with its results as `cases`. */
export async function evaluate(gateway: Client, body: object) {
  const id = await begin(gateway, body);
  return { ...(await ended(gateway, id)), cases: await resultsOf(gateway, id) };
}

export const sources = (calls: any[]) => calls.map(({ name, status, source }) => `${name} ${status} ${source}`);

export const knowing = (models = {}) => ({
  models,
  knowledge: { policies: {} },
  agents: { orders: { long_term_memory: true, knowledge: ['policies'], retrieval: 'prefetch' } },
});

export const policy = (text: string) => ({ documents: [{ id: 'policy', title: 'Policy', text }] });
