import { GatewayError } from '../core/errors.js';
import type { AttachmentBlock } from '../core/messages.js';
import type { Model } from '../core/model.js';
import { estimateTokens } from '../core/tokens.js';
import type { Share } from './allowance.js';
import type { MediaService } from './media-service.js';
import { perceive } from './perception.js';
import { inspect } from './processing/index.js';
import { type Blobs, Shelf } from './shelf.js';
import { checkSizes, maxNameLength, type Source } from './sources.js';

/** As in fitting a history: estimates run high. */
const windowTolerance = 1.5;

/** The attachments of one request. They are fetched, checked and converted in memory, so a refusal stores nothing. */
export class Intake {
  private readonly made = new Map<string, Buffer>();
  private readonly shelf: Shelf;
  private share?: Share;

  constructor(
    private readonly service: MediaService,
    private readonly blobs: Blobs,
    private readonly session: { readonly tenant: string; readonly key: string },
  ) {
    const { made } = this;
    const held: Blobs = {
      readBlob: async (key, name) => made.get(name) ?? blobs.readBlob(key, name),
      writeBlob: (_key, name, bytes) => Promise.resolve(void made.set(name, bytes)),
    };
    this.shelf = new Shelf(service, held, session);
  }

  /** Throws unless each of the models can be given each attachment in some form. */
  async receive(sources: readonly Source[], models: readonly Model[]): Promise<AttachmentBlock[]> {
    const { settings, transfers } = this.service;
    const urls = sources.filter(({ url }) => url).length;
    if (urls > 0) this.share = await transfers.take(Math.min(urls * settings.max_bytes, settings.max_request_bytes));
    const received: AttachmentBlock[] = [];
    for (const [index, source] of sources.entries()) {
      received.push(await this.add(source).catch(naming(index)));
      checkSizes(
        received.map(({ size }) => size),
        settings,
      );
    }
    this.share?.keep(received.reduce((total, { size }, index) => total + (sources[index]?.url ? size : 0), 0));

    const read: AttachmentBlock[] = [];
    for (const [index, attachment] of received.entries()) {
      read.push(await this.read(attachment, models).catch(naming(index)));
      checkFit(read, models);
    }
    return read;
  }

  async save(): Promise<void> {
    const { key } = this.session;
    for (const [name, bytes] of this.made) {
      await this.blobs.writeBlob(key, name, bytes);
      this.service.atHand.set(key + name, bytes);
    }
  }

  release(): void {
    for (const name of this.made.keys()) this.service.atHand.delete(this.session.key + name);
    this.share?.keep(0);
  }

  private async add({ type, url = '', data, hash, ...claimed }: Source): Promise<AttachmentBlock> {
    const { bytes, ...served } = data ? { bytes: data } : await this.service.fetch(url);
    const name = claimed.name ?? served.name?.slice(-maxNameLength).toWellFormed();
    const mediaType = claimed.mediaType ?? served.mediaType;
    const media = await inspect(bytes, { kind: type === 'file' ? undefined : type, mediaType, name });
    return this.shelf.add({ ...media, name }, hash);
  }

  /** Text that is taken from it goes into the journal, where later turns find it. */
  private async read(attachment: AttachmentBlock, models: readonly Model[]): Promise<AttachmentBlock> {
    let { text } = attachment;
    for (const model of models) text = (await perceive(this.shelf, { ...attachment, text }, model)).text || text;
    return { ...attachment, text };
  }
}

function checkFit(attachments: readonly AttachmentBlock[], models: readonly Model[]): void {
  const tokens = attachments.reduce((total, { text }) => total + estimateTokens(text), 0);
  const small = models.find(({ contextWindow }) => tokens > contextWindow * windowTolerance);
  if (!small) return;
  const message = `The attachments hold about ${tokens} tokens of text, too many for model "${small.name}". Send a part.`;
  throw new GatewayError('context_overflow', message);
}

function naming(index: number): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof GatewayError) || error.status >= 500) throw error;
    throw new GatewayError(error.error, `attachments[${index}]: ${error.message}`, { cause: error });
  };
}
