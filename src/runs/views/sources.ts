import type { SourceView } from '../../core/knowledge.js';
import { resultOf } from '../../core/messages.js';
import { byRank, sourcesIn } from '../../tools/knowledge/passages.js';
import type { Entry, ResultEntry } from '../journal/entries.js';

export type { SourceView };

const maxSources = 50;
const maxSourcesLength = 100_000;

export function cites(entry: Entry): entry is ResultEntry {
  return entry.kind === 'result' && entry.cites === true;
}

/** What the searches among these entries found, at any depth of stages: the best of each search first, each once. */
export function sourcesOf(entries: readonly Entry[]): SourceView[] {
  if (!entries.some(cites)) return [];
  const searches = entries.filter(cites).map(({ message }) => sourcesIn(resultOf(message)?.text ?? ''));
  let length = 0;
  return byRank(searches, (one) => JSON.stringify([one.knowledge, one.document_id, one.page, one.text]))
    .slice(0, maxSources)
    .filter(({ text }) => (length += text.length) <= maxSourcesLength);
}
