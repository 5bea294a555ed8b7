/** Sizes here are in bytes of UTF-8, which add up exactly, where estimated tokens are rounded. */
export const sizeOf = (text: string): number => Buffer.byteLength(text);

/** Where text may be cut, best first: after a paragraph, a sentence or list item, a line, a clause, a word, anywhere. */
const breaks = [
  /\n{2,}/g,
  /[。！？；…]+[”’」』）]*\s*|[.!?।؟]["'”’)\]]*\s+|\n(?=[-*•] |\d{1,3}[.)] )/g,
  /\n/g,
  /[，、：]|[,;:] /g,
  /\s+/g,
  /.{8}/gsu,
  /./gsu,
];

/** Pieces within `room` that add up to the text, cut at the best breaks that will do. */
export function* piecesOf(text: string, room: number, level = 0): Generator<string, void, void> {
  const pattern = breaks[level];
  if (!pattern || sizeOf(text) <= room) return yield text;
  let start = 0;
  for (const match of text.matchAll(pattern)) {
    yield* piecesOf(text.slice(start, (start = match.index + match[0].length)), room, level + 1);
  }
  if (start < text.length) yield* piecesOf(text.slice(start), room, level + 1);
}

function tailOf(text: string, room: number): string {
  let tail = '';
  if (room < 4) return tail;
  for (const piece of [...piecesOf(text, room)].reverse()) {
    if ((room -= sizeOf(piece)) < 0) break;
    tail = piece + tail;
  }
  return tail;
}

/** Fills texts of `room` with the pieces. Each begins with up to `overlap` of the one before, unless that is `closed`. */
export function* packed(
  pieces: Iterable<{ text: string; closed?: boolean }>,
  room: number,
  overlap: number,
): Generator<string, void, void> {
  let [body, used, open] = ['', 0, 0];
  for (const { text, closed } of pieces) {
    const size = sizeOf(text.trimEnd());
    if (size && used + size > room) {
      if (body.trim()) yield body.trimEnd();
      body = tailOf(body.slice(open), Math.min(overlap, room - size)).trimStart();
      [used, open] = [sizeOf(body), 0];
    }
    body += text;
    used += sizeOf(text);
    if (closed) open = body.length;
  }
  if (body.trim()) yield body.trimEnd();
}
