import { estimateTokens } from '../../core/tokens.js';
import { type Block, blocksOf } from './blocks.js';
import { packed, piecesOf, sizeOf } from './prose.js';
import { splitTable } from './tables.js';
import type { Chunk, Splitting } from './types.js';

type Heading = Extract<Block, { type: 'heading' }>;

/** As `estimateTokens` counts. */
const bytesPerToken = 3;

const linesOf = (path: readonly Heading[]): string => path.map(({ text }) => `${text}\n\n`).join('');

function* bodiesOf(blocks: readonly Block[], room: number, overlap: number): Generator<string, void, void> {
  let pieces: { text: string; closed?: boolean }[] = [];
  for (const { type, text } of blocks) {
    if (type !== 'table') {
      for (const piece of piecesOf(text, room)) pieces.push({ text: piece });
      pieces.push({ text: '\n\n' });
    } else if (sizeOf(text) <= room) pieces.push({ text: `${text}\n\n`, closed: true });
    else {
      yield* packed(pieces, room, overlap);
      yield* splitTable(text, room);
      pieces = [];
    }
  }
  yield* packed(pieces, room, overlap);
}

/** Each run of blocks with the innermost headings above it that fit in `room`. */
function* sectionsOf(text: string, room: number): Generator<{ shown: Heading[]; blocks: Block[] }> {
  let [path, shown, blocks]: [Heading[], Heading[], Block[]] = [[], [], []];
  for (const block of blocksOf(text)) {
    if (block.type !== 'heading' || sizeOf(linesOf([block])) > room) {
      blocks.push(block);
      continue;
    }
    const next = [...path.filter(({ level }) => level < block.level), block];
    const fitting = next.filter((_, at) => sizeOf(linesOf(next.slice(at))) <= room);
    // A heading with nothing under it is a chunk of its own, unless the next section repeats it.
    if (blocks.length || !shown.every((heading) => fitting.includes(heading))) yield { shown, blocks };
    [path, shown, blocks] = [next, fitting, []];
  }
  yield { shown, blocks };
}

/** Chunks within `chunkSize`, cut at headings, then paragraphs, then sentences. A text that fits stays as it is. */
export function* split(text: string, { chunkSize, chunkOverlap }: Splitting): Generator<Chunk, void, void> {
  if (!text.trim()) return;
  if (estimateTokens(text) <= chunkSize) return yield { text };
  const size = chunkSize * bytesPerToken;
  for (const { shown, blocks } of sectionsOf(text, size / 3)) {
    const above = linesOf(shown);
    const room = size - sizeOf(above);
    if (blocks.length === 0) yield { text: above.trimEnd() };
    for (const body of bodiesOf(blocks, room, Math.min(chunkOverlap * bytesPerToken, room / 2))) {
      yield { text: above + body };
    }
  }
}
