import { GatewayError } from '../../core/errors.js';
import { invalid } from '../../media/processing/refusals.js';
import { caption } from './caption.js';
import { split } from './split.js';
import type { Step } from './steps.js';
import type { Chunk, Content, Omission, Part, ReadingOptions, Report } from './types.js';

export type * from './types.js';

/** Splitting this many characters takes about a millisecond, which is less than a trip to a reader process. */
const inlineCharacters = 32_000;
const [partChunks, partMs] = [32, 1000];

const nothing: Report = { chunks: 0, unread: [], uncaptioned: [], figures: [] };

async function stepsOf(content: Content, options: ReadingOptions): Promise<AsyncIterable<Step> | Step[]> {
  const { chunkSize, chunkOverlap, signal, vision, resume = nothing } = options;
  const skip = resume.steps ?? 0;
  if ('text' in content && content.text.length <= inlineCharacters) {
    return skip ? [] : [{ chunks: [...split(content.text, options)] }];
  }
  const { readInBackground } = await import('../../media/processing/readers.js');
  return readInBackground({ content, chunkSize, chunkOverlap, skip, figures: vision && resume.figures }, signal);
}

async function describe(step: Step, nearby: string, options: ReadingOptions): Promise<[Chunk[], GatewayError[]]> {
  const [chunks, failures]: [Chunk[], GatewayError[]] = [[], []];
  const { vision, signal } = options;
  for (const media of step.images ?? []) {
    try {
      const [first, ...rest] = vision ? split(await caption(media, nearby, vision, signal), options) : [];
      if (first) chunks.push({ ...first, image: { mediaType: media.mediaType, bytes: media.bytes } }, ...rest);
    } catch (error) {
      signal.throwIfAborted();
      failures.push(GatewayError.from(error));
    }
  }
  return [chunks.map((chunk) => ({ ...chunk, page: step.page })), failures];
}

function advanced(report: Report, step: Step, chunks: number, failures: readonly Error[]): Report {
  const { page, pages, unread, lost, digests = [] } = step;
  const omitted = (...reasons: (string | undefined)[]): Omission[] =>
    reasons.flatMap((reason) => (reason ? { page, reason } : []));
  return {
    pages,
    pagesRead: page,
    steps: (report.steps ?? 0) + 1,
    chunks: report.chunks + chunks,
    unread: [...report.unread, ...omitted(unread)],
    uncaptioned: [...report.uncaptioned, ...omitted(lost, ...failures.map(({ message }) => message))],
    figures: [...report.figures, ...digests],
  };
}

/**
 * Gives a document's chunks in order, a few pages at a time and at least once. The last part's report is the final one.
 * A file that cannot be read throws a `GatewayError` below status 500 that names the cause, perhaps after some parts.
 */
export async function* readChunks(content: Content, options: ReadingOptions): AsyncGenerator<Part, void, void> {
  options.signal.throwIfAborted();
  let [report, since, nearby] = [options.resume ?? nothing, Date.now(), ''];
  let chunks: Chunk[] = [];
  let failure: GatewayError | undefined;
  for await (const step of await stepsOf(content, options)) {
    nearby = step.chunks?.[0]?.text ?? nearby;
    const [figures, failures] = step.images?.length ? await describe(step, nearby, options) : [[], []];
    const added = [...(step.chunks ?? []), ...figures];
    chunks.push(...added);
    report = advanced(report, step, added.length, failures);
    failure ??= failures[0];
    // With nothing but failed captions so far there is nothing to keep, and another attempt should ask again.
    if ((chunks.length < partChunks && Date.now() - since < partMs) || (failure && !report.chunks)) continue;
    yield { chunks, report };
    [chunks, since] = [[], Date.now()];
  }
  if (report.chunks > 0) return yield { chunks, report };
  const [first] = report.unread;
  const why = first ? ` (${first.page ? `page ${first.page}: ` : ''}${first.reason})` : '';
  const hint = 'text' in content || options.vision ? '' : ' Pictures without words need a vision model.';
  throw failure ?? invalid(`The document has no text${why}.${hint}`);
}
