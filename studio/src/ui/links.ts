import { useSearchParams } from 'react-router';

type Changes = Record<string, string | null | undefined>;

export const runPath = (id: string) => `/runs/${encodeURIComponent(id)}`;
/** A session's id is any text, which proxies would alter in a path. */
export const sessionPath = (id: string, view: Record<string, string> = {}) =>
  `/sessions/view?${new URLSearchParams({ id, ...view })}`;

/** Finds a trace id alone, in a traceparent, or in a pasted header or log line. */
export const traceIdIn = (text: string) => /\b[0-9a-f]{32}\b/i.exec(text)?.[0].toLowerCase();

/** A view's state, kept in the address so that it can be linked to. An empty value removes its parameter. */
export function useView() {
  const [params, setParams] = useSearchParams();
  const changed = (changes: Changes) => {
    const next = new URLSearchParams(params);
    for (const [name, value] of Object.entries(changes)) {
      if (value) next.set(name, value);
      else next.delete(name);
    }
    return next;
  };
  return {
    get: (name: string) => params.get(name) || undefined,
    pick: <Name extends string>(...names: Name[]) =>
      Object.fromEntries(names.map((name) => [name, params.get(name) || undefined])) as Record<
        Name,
        string | undefined
      >,
    set: (changes: Changes) => setParams(changed(changes), { replace: true, preventScrollReset: true }),
    /** For a link to this view with some changes. */
    link: (changes: Changes) => `?${changed(changes)}`,
  };
}
