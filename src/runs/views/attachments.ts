import type { MediaKind } from '../../core/media.js';
import { type AttachmentBlock, attachmentsOf, hasAttachments } from '../../core/messages.js';
import { isFromUser } from '../../media/perception.js';
import type { Entry } from '../journal/entries.js';

export interface AttachmentView {
  readonly id: string;
  readonly type: MediaKind;
  readonly media_type: string;
  readonly name: string | null;
  readonly size: number;
  /** The path to download it from, with the same credentials. */
  readonly url: string;
}

export function attachmentView({ id, kind, mediaType, name, size }: AttachmentBlock, runId: string): AttachmentView {
  return { id, type: kind, media_type: mediaType, name: name ?? null, size, url: `/runs/${runId}/attachments/${id}` };
}

export function attachmentsIn(entries: readonly Entry[]): AttachmentBlock[] {
  return entries.flatMap((entry) => {
    const earlier = entry.kind === 'question' ? (entry.history ?? []).flatMap((one) => one.attachments ?? []) : [];
    return 'message' in entry ? [...earlier, ...attachmentsOf(entry.message)] : [];
  });
}

/** Each piece once. */
export function attachmentsNamedIn(text: string, entries: readonly Entry[]): AttachmentBlock[] {
  const byId = new Map(attachmentsIn(entries).map((attachment) => [attachment.id, attachment]));
  return [...byId.values()].filter(({ id }) => text.includes(id));
}

/** What a run's tools have made, each piece once. */
export function madeIn(entries: readonly Entry[], runId: string): AttachmentView[] {
  let views: Map<string, AttachmentView> | undefined;
  for (const entry of entries) {
    if (entry.kind !== 'result' || !hasAttachments(entry.message) || isFromUser(entry.message)) continue;
    for (const made of attachmentsOf(entry.message)) (views ??= new Map()).set(made.id, attachmentView(made, runId));
  }
  return views ? [...views.values()] : [];
}
