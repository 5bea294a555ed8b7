// Runs in a reader process.
import { createHash } from 'node:crypto';
import type { Media } from '../../core/media.js';

type Wanted = (digest: string) => boolean;

interface Found {
  readonly images: readonly Media[];
  readonly digests: readonly string[];
  readonly lost?: string;
}

export const maxFigures = 200;
const [minSide, maxSide] = [100, 1536];

/** The figures of one document, each once, prepared for a vision model. */
export class Figures {
  private readonly seen: Set<string>;

  constructor(digests: readonly string[]) {
    this.seen = new Set(digests);
  }

  /** `draw` asks of each figure whether it is wanted. A figure that cannot be drawn does not fail its document. */
  async collect(draw: (wanted: Wanted) => Promise<Buffer[]>): Promise<Found> {
    const { prepareImage } = await import('../../media/processing/images.js');
    const [images, digests]: [Media[], string[]] = [[], []];
    let lost: string | undefined;
    const wanted: Wanted = (whole) => {
      const digest = whole.slice(0, 12);
      if (this.seen.has(digest)) return false;
      if (this.seen.size >= maxFigures) lost = `the document has more than ${maxFigures} figures`;
      else digests.push(digest);
      if (!lost) this.seen.add(digest);
      return !lost;
    };
    try {
      for (const bytes of await draw(wanted)) {
        images.push(await prepareImage({ kind: 'image', mediaType: 'image/*', bytes }, maxSide));
      }
    } catch {
      lost = 'it is damaged, too large, or in a format that is not read, such as EMF';
    }
    return { images, digests, lost };
  }

  /** A picture that a document holds as a file, unless it is an icon. */
  embedded(bytes: Buffer): Promise<Found> {
    return this.collect(async (wanted) => {
      const { width, height } = await (await import('../../media/processing/pixels.js')).open(bytes);
      return Math.min(width, height) >= minSide && wanted(createHash('sha256').update(bytes).digest('hex'))
        ? [bytes]
        : [];
    });
  }
}
