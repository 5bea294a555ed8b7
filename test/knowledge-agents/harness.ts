import { type BackendReply, startBackend } from '../support/backend.js';
import { kept, type Setting, setUp, using } from '../workflows/harness.js';

export const passage = (id: string, more: object = {}) => ({
  document_id: id,
  title: id,
  text: `Text of ${id}.`,
  ...more,
});
export const found = (...items: object[]) => ({ body: { items } });
export const searching = (query = 'returns') => using(['search_knowledge', { query }]);
export const idsOf = ({ sources }: any) => sources.map(({ document_id: id }: any) => id);
export const toolNamesIn = ({ tools = [] }: any) => tools.map((tool: any) => tool.function.name);

type Replies = Record<string, BackendReply | ((call: any) => BackendReply | Promise<BackendReply>)>;

/** Each reply becomes a retriever of its name. Unless it says otherwise, the agent `a` searches them all. */
export async function withRetrievers(
  replies: Replies,
  { agent, retriever, ...setting }: Setting & { agent?: object; retriever?: object } = {},
) {
  const service = kept(
    await startBackend((call) => {
      const reply = replies[call.path.slice(1)];
      return typeof reply === 'function' ? reply(call) : reply;
    }),
  );
  const names = Object.keys(replies);
  const retrievers = Object.fromEntries(
    names.map((name) => [name, { description: `All about ${name}.`, url: `${service.url}/${name}`, ...retriever }]),
  );
  const set = await setUp({
    parts: { a: searching() },
    ...setting,
    agents: { ...(setting.agents as object), a: { tools: [], knowledge: names, ...agent } },
    more: { retrievers, ...setting.more },
  });
  return { ...set, replies, searches: service.ledger };
}
