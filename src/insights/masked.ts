import type { Mask } from '../observability/masking.js';
import type { RunView } from '../runs/views/run.js';

export type Masked<View> = View & { readonly masked: string[] };

/** An id such as `tel:555` must still find its session or its user. */
const ids = ['session_id', 'user_id'];

export function maskedRun(mask: Mask, run: RunView): RunView {
  return { ...mask(run), session_id: run.session_id, user_id: run.user_id };
}

/** Masks a view's values, and names the fields in which something was hidden, now or before. */
export function masked<View extends object>(mask: Mask, view: View, before: readonly string[] = []): Masked<View> {
  const names = new Set(before);
  const fields = Object.entries(view).map(([name, value]: [string, unknown]) => {
    const shown = ids.includes(name) ? value : mask(value);
    if (shown !== value) names.add(name);
    return [name, shown];
  });
  return { ...(Object.fromEntries(fields) as View), masked: [...names] };
}
