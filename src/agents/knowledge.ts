import { type Problems, suggest } from '../config/problems.js';
import type { Settings } from '../config/settings.js';
import type { Retriever } from '../core/knowledge.js';
import type { Logger } from '../core/logger.js';
import type { Model } from '../core/model.js';
import type { Tool } from '../core/tool.js';
import type { Knowledge } from '../knowledge/knowledge.js';
import { memoriesIn } from '../knowledge/memories.js';
import { memoryBase } from '../knowledge/service.js';
import { compileFilter } from '../tools/knowledge/filter.js';
import { memoryTools } from '../tools/knowledge/memory-tools.js';
import { type Searched, searchTool, searchToolName } from '../tools/knowledge/search-tool.js';
import type { Place } from '../tools/place.js';
import type { Toolbox } from '../tools/toolbox.js';
import type { DiscoveredRetriever } from './definition.js';
import type { Draft } from './drafts.js';

const maxFindingsBytes = 128 * 1024;
/** A quarter of the window, at three bytes to a token. */
const bytesPerWindowToken = 0.75;

/** Everything that agents can search. */
export interface Library {
  readonly knowledge?: Knowledge;
  /** The user's own, from gateway.yaml and from classes. */
  readonly retrievers: ReadonlyMap<string, Retriever & { readonly description?: string }>;
  readonly logger: Logger;
}

export function ownRetrievers(
  { file, locate }: Settings,
  toolbox: Toolbox,
  classes: readonly DiscoveredRetriever[],
  problems: Problems,
): Library['retrievers'] {
  const all = new Map<string, DiscoveredRetriever['retriever']>();
  const configured = Array.from(toolbox.retrievers, ([name, retriever]) => ({ name, retriever, className: undefined }));
  for (const { name, retriever, className } of [...configured, ...classes]) {
    if (all.has(name) || Object.hasOwn(file.knowledge, name) || name === memoryBase)
      problems.add(className ?? locate(['retrievers', name]), 'Another knowledge base has the same name. Rename one');
    all.set(name, retriever);
  }
  return all;
}

/**
 * The bases that these agents search without a filter. Searching them directly shows a caller nothing that asking
 * would not.
 */
export function unfilteredBases(drafts: readonly Draft[], allowed?: readonly string[]): Set<string> {
  const asked = drafts.filter(({ name, options }) => !options.internal && (allowed?.includes(name) ?? true));
  const uses = asked.flatMap(({ options }) => options.knowledge);
  return new Set(uses.filter(({ filter, bind }) => !filter && !bind).map(({ name }) => name));
}

function basesOf({ options }: Draft, { knowledge, retrievers }: Library, place: Place): Searched[] {
  const names = [...(knowledge?.names ?? []), ...retrievers.keys()];
  return options.knowledge.flatMap((use, index) => {
    const { name, top_k: topK } = use;
    const at = place.at('knowledge', index);
    const own = retrievers.get(name);
    const retriever = own ?? (names.includes(name) ? knowledge?.retriever(name) : undefined);
    const filterOf = compileFilter(use, searchToolName, at);
    if (options.knowledge.findIndex((other) => other.name === name) < index)
      at.report(`"${name}" is listed twice. Remove one`);
    if (retriever)
      return [{ name, description: (own ?? knowledge?.base(name))?.description, retriever, topK, filterOf }];
    const fix = names.length > 0 ? suggest(name, names) : 'Add it under "knowledge" or "retrievers"';
    at.report(`There is no knowledge base "${name}". ${fix}`);
    return [];
  });
}

/** The tools that an agent's knowledge and long-term memory give its model, and those called before its first step. */
export function knowledgeOf(
  draft: Draft,
  model: Model,
  library: Library,
  place: Place,
): Record<'tools' | 'briefing', Tool[]> {
  const { retrieval = 'tool', long_term_memory: remembers, max_tool_result_bytes: maxResultBytes } = draft.options;
  const maxBytes = Math.min(maxResultBytes, model.contextWindow * bytesPerWindowToken, maxFindingsBytes);
  const bases = basesOf(draft, library, place);
  const search = bases.length > 0 ? [searchTool(bases, maxBytes, library.logger)] : [];
  const { knowledge } = library;
  // Taking that retriever has the index opened at start-up.
  const memory =
    remembers && knowledge?.retriever(memoryBase) ? memoryTools(memoriesIn(knowledge), maxBytes / 2) : undefined;
  return {
    tools: [...(retrieval === 'prefetch' ? [] : search), ...Object.values(memory ?? {})],
    briefing: [...(memory ? [memory.recall] : []), ...(retrieval === 'tool' ? [] : search)],
  };
}
