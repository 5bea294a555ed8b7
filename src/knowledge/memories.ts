import type { Memories, MemoryOwner } from '../core/knowledge.js';
import type { Knowledge } from './knowledge.js';
import { memoryBase, type Place } from './service.js';

/** Above what a user may have, since sessions that remember side by side can pass that by a few. */
const mostListed = 1000;

const placeOf = ({ tenant, userId, signal, span }: MemoryOwner): Place => ({
  base: memoryBase,
  tenant,
  userId,
  signal,
  trace: span,
});

/** Each memory is a document. Its text is in its metadata too, so that one listing reads them all. */
export function memoriesIn(knowledge: Knowledge): Memories {
  return {
    async list(owner) {
      if (!knowledge.hasIndex) return [];
      const { items } = await (await knowledge.service()).list(placeOf(owner), { limit: mostListed });
      return items
        .map(({ id, metadata, updated_at: at }) => ({ id, text: String(metadata.text), updatedAt: Date.parse(at) }))
        .sort((one, other) => other.updatedAt - one.updatedAt);
    },
    async search(owner, query, topK) {
      const question = { query, topK, span: owner.span, image: false };
      const { passages } = await (await knowledge.service()).search(placeOf(owner), question);
      return passages.map(({ documentId }) => documentId);
    },
    async put(owner, id, text) {
      await (await knowledge.service()).add(placeOf(owner), [{ id, content: { text }, metadata: { text } }], true);
    },
    async remove(owner, ids) {
      return knowledge.hasIndex ? (await knowledge.service()).delete(placeOf(owner), { ids }) : 0;
    },
  };
}
