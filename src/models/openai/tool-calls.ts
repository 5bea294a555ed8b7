import { stringifyJson } from '../../core/json.js';
import type { ToolCallBlock } from '../../core/messages.js';
import { randomHex } from '../../core/random.js';
import { checkArguments, isJsonObject } from '../arguments.js';
import { BadReply, textIn, type WireToolCall } from './wire.js';

interface Draft {
  readonly index?: number | null;
  id: string;
  name: string;
  arguments: string;
  vendor?: unknown;
}

const maxCalls = 128;
const maxNameLength = 128;

/** Whether a fragment that points at an open call is in truth the start of another. */
function startsAnother(open: Draft, { id, name, arguments: text }: Draft): boolean {
  if (!name || !open.name) return false;
  if (name !== open.name || (id && open.id && id !== open.id)) return true;
  return text.startsWith('{') && open.arguments.trimEnd().endsWith('}') && isJsonObject(open.arguments);
}

/** Puts tool calls together from fragments, whose indexes and ids every server fills in differently. */
export class ToolCalls {
  private readonly drafts: Draft[] = [];

  /** Returns how many characters were new. A `whole` call never continues another. */
  add(fragment: WireToolCall, whole: boolean): number {
    const given = fragment.function?.arguments ?? '';
    const news: Draft = {
      index: fragment.index,
      id: textIn(fragment.id),
      name: textIn(fragment.function?.name),
      arguments: typeof given === 'string' ? given : stringifyJson(given),
      vendor: fragment.extra_content ?? undefined,
    };
    const vendorSize = news.vendor === undefined ? 0 : stringifyJson(news.vendor).length;
    const size = news.name.length + news.arguments.length + vendorSize;
    const open = whole ? undefined : this.find(news);
    if (open && !startsAnother(open, news)) {
      open.id ||= news.id;
      open.name ||= news.name;
      open.arguments += news.arguments;
      open.vendor ??= news.vendor;
    } else if (news.id && open?.id === news.id && open.name === news.name && open.arguments === news.arguments) {
      // Some servers close a call by sending it again, whole. It must not run twice.
      open.vendor ??= news.vendor;
    } else if (this.drafts.push(news) > maxCalls) {
      throw new BadReply(`made more than ${maxCalls} tool calls at once`);
    }
    return size;
  }

  blocks(cutOff: boolean): ToolCallBlock[] {
    const ids = new Set<string>();
    const drafts = this.drafts.filter((draft) => draft.id || draft.name || draft.arguments);
    return drafts.map((draft) => {
      const id = draft.id && !ids.has(draft.id) ? draft.id : `call_${randomHex(16)}`;
      ids.add(id);
      const name = draft.name.trim().slice(0, maxNameLength);
      const checked = name
        ? checkArguments(draft.arguments, cutOff && draft === drafts.at(-1))
        : { arguments: '{}', defect: 'The call named no tool.' };
      const call: ToolCallBlock = { type: 'tool_call', id, name: name || 'unnamed', ...checked };
      return draft.vendor === undefined ? call : { ...call, vendor: draft.vendor };
    });
  }

  private find({ index, id, name }: Draft): Draft | undefined {
    const indexed = typeof index === 'number';
    const candidates = indexed ? this.drafts.filter((draft) => draft.index === index) : this.drafts;
    if (!id) return candidates.at(-1);
    const known = (name ? candidates : [...this.drafts, ...candidates]).findLast((draft) => draft.id === id);
    return known ?? (indexed ? candidates.at(-1) : undefined);
  }
}
