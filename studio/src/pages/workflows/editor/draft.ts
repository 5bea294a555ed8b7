import { keepPreviousData, useQuery } from '@tanstack/react-query';
import type { XYPosition } from '@xyflow/react';
import { useEffect, useState } from 'react';
import { api, dataOf } from '../../../api/client';
import { parseJson, stringifyJson } from '../../../api/json';
import { arrange } from '../canvas';
import type { Workflow } from '../workflows';
import { type Definition, pictureOf } from './definition';

export interface Draft {
  name: string;
  definition: Definition;
  places: [id: string, place: XYPosition][];
  /** The gateway's definition when the draft began. */
  origin?: string;
}

/** Changes in a row with the same `gesture` are undone as one. */
export type Change = (change: (draft: Draft) => Partial<Draft>, gesture?: string) => void;

const undoable = 100;

export function placesOf(definition: Definition): Draft['places'] {
  const { boxes, links } = pictureOf(definition);
  return [...arrange(boxes, links)];
}

function draftOf(base?: Workflow): Draft {
  const definition = (base?.definition ?? { graph: {} }) as Definition;
  return {
    name: base?.name ?? 'my_workflow',
    definition,
    places: placesOf(definition),
    origin: base && stringifyJson(definition),
  };
}

function stored(key: string): Draft | undefined {
  try {
    const draft = parseJson(localStorage.getItem(key) ?? '') as Draft;
    pictureOf(draft.definition);
    return draft;
  } catch {
    return undefined;
  }
}

/** One draft for each workflow and one for a new one, kept in this browser from the first change on. */
export function useDraft(base?: Workflow) {
  const key = `agent-gateway.draft.${base?.name ?? ''}`;
  const [state, setState] = useState(() => {
    const kept = stored(key);
    return { draft: kept ?? draftOf(base), dirty: kept !== undefined, past: [] as Draft[], gesture: '' };
  });
  const { draft, dirty, past } = state;
  useEffect(
    () => (dirty ? localStorage.setItem(key, stringifyJson(draft)) : localStorage.removeItem(key)),
    [key, draft, dirty],
  );

  const change: Change = (changes, gesture = '') =>
    setState((now) => ({
      draft: { ...now.draft, ...changes(now.draft) },
      dirty: true,
      past: gesture && gesture === now.gesture ? now.past : [...now.past.slice(1 - undoable), now.draft],
      gesture,
    }));
  const previous = past.at(-1);
  return {
    draft,
    change,
    outdated: base !== undefined && draft.origin !== stringifyJson(base.definition),
    undo: previous && (() => setState({ draft: previous, dirty: true, past: past.slice(0, -1), gesture: '' })),
    discard: dirty
      ? () => setState({ draft: draftOf(base), dirty: false, past: [...past, draft], gesture: '' })
      : undefined,
  };
}

/** The gateway's verdict. While `isPlaceholderData`, it is that of an earlier state. */
export function useCheck({ name, definition }: Draft, basedOn?: string) {
  return useQuery({
    queryKey: ['workflow-check', name, stringifyJson(definition), basedOn],
    async queryFn({ signal }) {
      // The next key cancels it before it is sent.
      await new Promise((resolve) => setTimeout(resolve, 250));
      signal.throwIfAborted();
      return dataOf(
        api.POST('/agents/workflows/check', { body: { name, definition: { ...definition }, based_on: basedOn } }),
      );
    },
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
}
