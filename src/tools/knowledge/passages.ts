import type { Passage, SourceView } from '../../core/knowledge.js';

type Line = Omit<SourceView, 'page' | 'url' | 'score'> & { page?: unknown; url?: string; score: unknown };

export const maxPassageLength = 8000;
const maxQueryLength = 2000;
const maxLabelLength = 1000;
const maxUrlLength = 4096;

const shortened = (text: string, length: number): string =>
  (text.length > length ? `${text.slice(0, length - 1)}…` : text).toWellFormed();

/** A message that is searched for can be far longer than a query. What it asks tends to be at either end. */
export function searchText(message: string): string {
  const text = message.trim();
  const half = maxQueryLength / 2;
  return (text.length > maxQueryLength ? `${text.slice(0, half - 1)} ${text.slice(-half)}` : text).toWellFormed();
}

/** One line of JSON, so that no text can pass for the end of its quotation. The journal keeps no other copy. */
export function passageLine(knowledge: string, passage: Passage, maxLength: number): string {
  const { documentId, title, page, url, text, score } = passage;
  return JSON.stringify({
    knowledge,
    document_id: shortened(documentId, maxLabelLength),
    title: shortened(title, maxLabelLength),
    page,
    url: url && url.length <= maxUrlLength ? url : undefined,
    score: Number(score.toPrecision(4)),
    text: shortened(text, maxLength),
  });
}

/** Reads those lines back. Masking may have turned any value into text. */
export function sourcesIn(result: string): SourceView[] {
  return result.split('\n').flatMap((line) => {
    if (!line.startsWith('{')) return [];
    const { knowledge, document_id, title, page, url = null, text, score } = JSON.parse(line) as Line;
    return { knowledge, document_id, title, page: Number(page) || null, url, text, score: Number(score) || 0 };
  });
}

/** The first of each list, then the second of each. Scores of different searches do not compare, but ranks do. */
export function byRank<Item>(lists: readonly (readonly Item[])[], identity: (item: Item) => string): Item[] {
  const ranked = lists.flatMap((list) => list.map((item, rank) => ({ item, rank }))).sort((a, b) => a.rank - b.rank);
  const unique = new Map<string, Item>();
  for (const { item } of ranked) if (!unique.has(identity(item))) unique.set(identity(item), item);
  return [...unique.values()];
}
