import { isAscii } from 'node:buffer';
import { randomHex } from '../../core/random.js';
import { bodyTooLarge, maxBodyBytes, parseBody } from './json-body.js';

/** Where the protocols carry media. */
const mediaKeys = new Set(['"data"', '"url"', '"file_data"', '"raw"']);
const smallestLifted = 4096;
const deepestMedia = 8;
const [quote, backslash] = [0x22, 0x5c];

/** The position after the string that opens at `start`, or 0 when it is not closed. */
function endOfString(json: Buffer, start: number): number {
  for (let end = start, quotes = 0; quotes < maxBodyBytes / 2; quotes++) {
    if ((end = json.indexOf(quote, end + 1)) < 0) return 0;
    let before = end - 1;
    while (json[before] === backslash) before--;
    if ((end - before) % 2 === 1) return end + 1;
  }
  throw bodyTooLarge();
}

function textOf(string: Buffer, contentType: string | undefined): unknown {
  if (isAscii(string) && !string.includes(backslash)) return string.toString('latin1', 1, string.length - 1);
  try {
    return JSON.parse(string.toString());
  } catch {
    return parseBody(Buffer.from(string), { 'content-type': contentType });
  }
}

function restore(value: unknown, lifted: Map<unknown, unknown>, depth = 0): void {
  if (typeof value !== 'object' || value === null || depth > deepestMedia) return;
  for (const [key, item] of Object.entries(value)) {
    if (lifted.has(item)) Object.assign(value, { [key]: lifted.get(item) });
    if (!lifted.delete(item)) restore(item, lifted, depth + 1);
  }
}

/**
 * Parses JSON whose media may be large, while all else stays within the limit of any body. The media is lifted out
 * first, since the parser that keeps long integers would take seconds over it.
 */
export function parseLargeJson(json: Buffer, contentType: string | undefined): unknown {
  const lifted = new Map<unknown, unknown>();
  const rest: Buffer[] = [];
  let [copied, liftedBytes, keyStart, keyEnd] = [0, 0, 0, 0];
  for (let start = json.indexOf(quote); start >= 0 && start - liftedBytes <= maxBodyBytes;) {
    const end = endOfString(json, start);
    if (end === 0) break;
    if (end - start >= smallestLifted && mediaKeys.has(json.toString('latin1', keyStart, keyEnd))) {
      const token = randomHex(32);
      lifted.set(token, textOf(json.subarray(start, end), contentType));
      rest.push(json.subarray(copied, start), Buffer.from(`"${token}"`));
      copied = end;
      liftedBytes += end - start;
    }
    [keyStart, keyEnd] = [start, end];
    start = json.indexOf(quote, end);
  }
  if (json.length - liftedBytes > maxBodyBytes) throw bodyTooLarge();
  const body = parseBody(Buffer.concat([...rest, json.subarray(copied)]), { 'content-type': contentType });
  restore(body, lifted);
  if (lifted.size > 0) throw bodyTooLarge();
  return body;
}
