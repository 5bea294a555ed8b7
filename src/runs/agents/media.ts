import { GatewayError } from '../../core/errors.js';
import type { Media, SessionMedia } from '../../core/media.js';
import { type AttachmentBlock, hasAttachments, type Message } from '../../core/messages.js';
import type { Audience, Present } from '../../core/model.js';
import { ToolError } from '../../core/tool.js';
import { unlessAborted } from '../../core/unless-aborted.js';
import { present } from '../../media/perception.js';
import { inspect } from '../../media/processing/index.js';
import { Shelf } from '../../media/shelf.js';
import { checkSizes, maxNameLength } from '../../media/sources.js';
import { readEntry } from '../journal/codec.js';
import type { Attempt } from './scope.js';
import { attachmentsIn } from '../views/attachments.js';

const entriesPerRead = 64;

/** Made on first use, so that a run without media does nothing for it. */
function shelfOf(attempt: Attempt): Shelf {
  const { media, blobs, caller, tenure } = attempt;
  return (attempt.shelf ??= new Shelf(media, blobs, { tenant: caller.tenant, key: tenure.session.key }));
}

/** For one agent's model calls. Each message is made ready once for each model. */
export function presenter(attempt: Attempt, signal: AbortSignal): Present {
  const ready = new Map<string, Map<Message, Message>>();
  const presentAll = async (messages: readonly Message[], audience: Audience): Promise<Message[]> => {
    const known = ready.get(audience.name) ?? new Map<Message, Message>();
    ready.set(audience.name, known);
    for (const message of messages.filter(hasAttachments)) {
      if (!known.has(message)) known.set(message, await present(shelfOf(attempt), message, audience));
    }
    return messages.map((message) => known.get(message) ?? message);
  };
  // Conversions have time limits of their own, and are of use to the next attempt. The run does not wait for them.
  return (messages, audience) => unlessAborted(presentAll(messages, audience), signal);
}

/** One tool call's way to its session's media. What it attaches is stored with its result, if it succeeds. */
export class CallMedia implements SessionMedia {
  attached?: AttachmentBlock[];

  constructor(private readonly attempt: Attempt) {}

  async read(id: string): Promise<Media> {
    const attachment = await this.find(id.trim().toLowerCase());
    if (!attachment) throw new ToolError('This conversation has no attachment with that id.');
    return shelfOf(this.attempt).open(attachment).catch(forModel);
  }

  attach(bytes: Buffer, options: Parameters<SessionMedia['attach']>[1] = {}): Promise<{ id: string }> {
    return this.add(bytes, options.mediaType, options.name?.slice(-maxNameLength).toWellFormed()).catch(forModel);
  }

  private async add(bytes: Buffer, mediaType?: string, name?: string): Promise<{ id: string }> {
    const attached = (this.attached ??= []);
    const check = (): void =>
      checkSizes([...attached.map(({ size }) => size), bytes.length], this.attempt.media.settings);
    check();
    const attachment = await shelfOf(this.attempt).add({ ...(await inspect(bytes, { mediaType, name })), name });
    // Others may have been attached meanwhile.
    check();
    attached.push(attachment);
    return { id: attachment.id };
  }

  private async find(id: string): Promise<AttachmentBlock | undefined> {
    const { journal, tenure, blobs } = this.attempt;
    const { key, log, record } = tenure.session;
    const among = (all: readonly AttachmentBlock[]): AttachmentBlock | undefined =>
      all.findLast((one) => one.id === id);
    let found = among([...attachmentsIn([...log, ...journal.entries]), ...(this.attached ?? [])]);
    // Turns that have been summarised are no longer loaded.
    for (let to = record.logStart ?? 0; !found && to > 0; to -= entriesPerRead) {
      const texts = await blobs.readLog(key, Math.max(to - entriesPerRead, 0), to);
      found = among(attachmentsIn(texts.filter((text) => text.includes(id)).map(readEntry)));
    }
    return found;
  }
}

function forModel(error: unknown): never {
  throw error instanceof GatewayError ? new ToolError(error.message, { cause: error }) : error;
}
