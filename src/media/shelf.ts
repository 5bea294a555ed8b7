import { GatewayError } from '../core/errors.js';
import type { Attachment, Media } from '../core/media.js';
import type { AttachmentBlock } from '../core/messages.js';
import type { Store } from '../store/store.js';
import type { MediaService } from './media-service.js';
import { type Rendition, unpack, type Way } from './renditions.js';
import { hashOf } from './sources.js';

const idLength = 12;

export type Blobs = Pick<Store, 'readBlob' | 'writeBlob'>;

/** One session's media, and what has been made of it, for one request or one attempt at a run. */
export class Shelf {
  private readonly renditions = new Map<string, Promise<Rendition>>();

  constructor(
    readonly service: MediaService,
    private readonly blobs: Blobs,
    private readonly session: { readonly tenant: string; readonly key: string },
  ) {}

  async add({ kind, mediaType, name, bytes }: Media, knownHash?: string): Promise<AttachmentBlock> {
    const hash = knownHash ?? (await hashOf(bytes));
    await this.blobs.writeBlob(this.session.key, hash, bytes);
    const id = hash.slice(0, idLength);
    return { type: 'attachment', id, hash, kind, mediaType, name, size: bytes.length, text: '' };
  }

  async open({ id, hash, kind, mediaType, name }: Attachment): Promise<Media> {
    const bytes = await this.read(hash);
    if (!bytes) throw new GatewayError('invalid_media', `The attachment ${id} is no longer stored. Send it again.`);
    return { kind, mediaType, name, bytes };
  }

  /** It is stored beside its attachment, so neither a recovery nor a later turn makes it again. */
  rendition(attachment: Attachment, way: Way): Promise<Rendition> {
    const name = `${attachment.hash}.${way}.${attachment.mediaType}`;
    let rendition = this.renditions.get(name);
    if (!rendition) {
      this.renditions.set(name, (rendition = this.load(name, attachment, way).then(unpack)));
      rendition.catch(() => this.renditions.delete(name));
    }
    return rendition;
  }

  private async read(name: string): Promise<Buffer | undefined> {
    const { key } = this.session;
    return this.service.atHand.get(key + name) ?? this.blobs.readBlob(key, name);
  }

  private async load(name: string, attachment: Attachment, way: Way): Promise<Buffer> {
    const { tenant, key } = this.session;
    const stored = await this.read(name);
    if (stored) return stored;
    const made = await this.service.render(`${name} ${tenant}`, way, () => this.open(attachment));
    await this.blobs.writeBlob(key, name, made);
    return made;
  }
}
