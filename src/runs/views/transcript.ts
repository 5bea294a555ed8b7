import { parseJson } from '../../core/json.js';
import { attachmentsOf, callsOf, type Message, resultOf, textOf, type ToolStatus } from '../../core/messages.js';
import type { Store } from '../../store/store.js';
import { numberedId, readNumberedId } from '../ids.js';
import { readEntry } from '../journal/codec.js';
import { type Entry, isConversation, stageOf } from '../journal/entries.js';
import { attachmentView, type AttachmentView } from './attachments.js';
import { badCursor, maxPageSize, type Page, type PageRequest } from './paging.js';
import { cites, sourcesOf, type SourceView } from './sources.js';
import { timeOf } from './run.js';

const entriesPerRead = 64;

export interface TranscriptRequest extends PageRequest {
  /** Also the messages between a workflow's agents. */
  readonly stages?: boolean;
}

export interface MessageView {
  readonly role: Message['role'];
  readonly content: string;
  readonly attachments: readonly AttachmentView[];
  readonly sender: string;
  readonly receiver: string;
  readonly run_id: string;
  readonly stage: string | null;
  readonly created_at: string;
  /** Of an answer: its run's. */
  readonly sources: readonly SourceView[];
  readonly tool_calls: readonly { readonly id: string; readonly name: string; readonly arguments: object }[];
  readonly tool_call_id: string | null;
  readonly status: ToolStatus | null;
  readonly metadata: object;
}

/** A page of a session's messages, oldest first. The cursor names a run and a position in the journal. */
export async function transcript(
  store: Store,
  key: string,
  length: number,
  page: TranscriptRequest,
): Promise<Page<MessageView>> {
  const start = page.cursor === undefined ? { runId: '', index: 0 } : readNumberedId(page.cursor);
  if (!start) throw badCursor();
  const items: MessageView[] = [];
  let { runId, index } = start;
  let size = 0;
  let searches: Entry[] | undefined;
  while (index < length && items.length < page.limit && size < maxPageSize) {
    const to = index + Math.min(entriesPerRead, page.limit - items.length, length - index);
    for (const [offset, text] of (await store.readLog(key, index, to)).entries()) {
      if (size >= maxPageSize) return { items, next_cursor: numberedId(runId, index + offset) };
      size += text.length;
      const entry = readEntry(text);
      if (entry.kind === 'question') [runId, searches] = [entry.runId, []];
      if (cites(entry)) searches?.push(entry);
      if (endsRun(entry)) searches ??= await searchesBefore(store, key, index + offset);
      if (!('message' in entry) || entry.kind === 'draft' || (entry.kind === 'output' && entry.repeats)) continue;
      if (page.stages === true || isConversation(entry) || isAnswer(entry))
        items.push(messageView(entry, runId, searches ?? []));
    }
    index = to;
  }
  return { items, next_cursor: index < length ? numberedId(runId, index) : null };
}

/** Those of the run whose answer is at `index`, for a page that starts in the middle of it. */
async function searchesBefore(store: Store, key: string, index: number): Promise<Entry[]> {
  const searches: Entry[] = [];
  for (let to = index; to > 0; to -= entriesPerRead) {
    for (const text of (await store.readLog(key, Math.max(to - entriesPerRead, 0), to)).reverse()) {
      const entry = readEntry(text);
      if (entry.kind === 'question') return searches;
      if (cites(entry)) searches.unshift(entry);
    }
  }
  return searches;
}

function endsRun(entry: Entry): boolean {
  return (
    isConversation(entry) &&
    (entry.kind === 'output' || (entry.kind === 'reply' && callsOf(entry.message).length === 0))
  );
}

/** The model reads the user's answer to its question as a tool's result. */
function isAnswer(entry: Entry): boolean {
  return entry.kind === 'result' && entry.message.metadata?.answer === true;
}

function messageView(entry: Entry & { readonly message: Message }, runId: string, searches: Entry[]): MessageView {
  const { message, at } = entry;
  const step = 'step' in entry ? entry.step : '';
  const stage = entry.kind === 'input' || entry.kind === 'output' ? step : stageOf(step);
  const result = resultOf(message);
  const answers = isAnswer(entry);
  return {
    role: answers ? 'user' : message.role,
    content: result?.text ?? textOf(message),
    attachments: attachmentsOf(message).map((attachment) => attachmentView(attachment, runId)),
    sender: answers ? 'user' : message.sender,
    receiver: message.receiver,
    run_id: runId,
    stage: stage === '' ? null : (stage ?? null),
    created_at: timeOf(at),
    sources: endsRun(entry) ? sourcesOf(searches) : [],
    tool_calls: callsOf(message).map((call) => ({
      id: call.id,
      name: call.name,
      arguments: parseJson(call.arguments) as object,
    })),
    tool_call_id: result?.callId ?? null,
    status: result?.status ?? null,
    metadata: message.metadata ?? {},
  };
}
