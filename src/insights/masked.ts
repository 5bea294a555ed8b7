import type { Mask } from '../observability/masking.js';

export type Masked<View> = View & { readonly masked: string[] };

/** Masks a view's values, and names the fields in which something was hidden, now or before. */
export function masked<View extends object>(mask: Mask, view: View, before: readonly string[] = []): Masked<View> {
  const names = new Set(before);
  const fields = Object.entries(view).map(([name, value]: [string, unknown]) => {
    // An id such as `tel:555` must still find its session.
    const shown = name === 'session_id' ? value : mask(value);
    if (shown !== value) names.add(name);
    return [name, shown];
  });
  return { ...(Object.fromEntries(fields) as View), masked: [...names] };
}
