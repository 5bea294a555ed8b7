export const hidden = '***';

type IsSensitive = (name: string) => boolean;

const maxDepth = 16;
// Text may have been cut, so a string need not be closed.
const string = String.raw`"([^"\\]*(?:\\[^][^"\\]*)*)("?)`;
const name = String.raw`[\p{L}\d_-]`;

/** A string, and the colon that makes it a name; or a bare name before its value; or an XML start tag. */
const token = new RegExp(
  String.raw`${string}(\s*:\s*)?|(?<!${name})(${name}+)(['"]?[ \t]*[:=：][ \t]*)|<(?:\w+:)?(${name}+)(?: [^<>]*)?(?<!/)>`,
  'gu',
);
const stringOrBracket = new RegExp(`${string}|[{[\\]}]`, 'g');
const singleQuoted = /'[^'\\]*(?:\\[^][^'\\]*)*'?/y;
const jsonLiteral = /[^,}\]\n]*/y;
const inQuery = /[^&\s"]*/y;
/** It may hold spaces and commas, as an address does, so it runs up to the next field. */
const bareValue = /[^"\r\n]*?(?=[,;&] ?[\w-]+[=:]|["\r\n}\]]|\)(?![ \d])|$)/y;

/**
 * Hides values in JSON, also when it is cut, quoted in a message or nested in a string, and in `name=value`,
 * `name: value` and `<name>value</name>`. Only those values are rewritten, so numbers elsewhere keep their digits.
 */
export function maskText(text: string, isSensitive: IsSensitive, depth = 0): string {
  if (!/[:=<：\\]/.test(text)) return text;
  if (depth > maxDepth) return hidden;
  let masked = '';
  let copied = 0;
  for (let position = 0; ;) {
    token.lastIndex = position;
    const match = token.exec(text);
    if (!match) return masked + text.slice(copied);
    position = token.lastIndex;
    const edit = editAt(text, match, isSensitive, depth);
    if (!edit) continue;
    masked += text.slice(copied, edit.from) + edit.replacement;
    position = copied = edit.to;
  }
}

interface Edit {
  readonly from: number;
  readonly to: number;
  readonly replacement: string;
}

function editAt(text: string, match: RegExpExecArray, isSensitive: IsSensitive, depth: number): Edit | undefined {
  const [whole, body, closing = '', colon, bareName, , tag] = match;
  const from = match.index + whole.length;
  if (tag !== undefined) return isSensitive(tag) ? elementAt(text, from, whole) : undefined;
  if (body === undefined) {
    const rest = /[?&]/.test(text.charAt(match.index - 1)) ? inQuery : bareValue;
    return isSensitive(bareName ?? '') ? valueAt(text, from, rest, hidden) : undefined;
  }
  const content = unescaped(body);
  if (colon !== undefined && isSensitive(content)) return valueAt(text, from, jsonLiteral, `"${hidden}"`);
  const masked = maskText(content, isSensitive, depth + 1);
  if (masked === content) return undefined;
  const replacement = `"${content === body ? masked : JSON.stringify(masked).slice(1, -1)}${closing}`;
  return { from: match.index, to: from - (colon?.length ?? 0), replacement };
}

function unescaped(body: string): string {
  return body.replace(/\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g, (escape) => JSON.parse(`"${escape}"`) as string);
}

function elementAt(text: string, from: number, startTag: string): Edit | undefined {
  const end = text.indexOf(startTag.replace(/^<([^ >]+).*/s, '</$1>'), from);
  return end === from ? undefined : { from, to: end < 0 ? text.length : end, replacement: hidden };
}

function valueAt(text: string, from: number, unquoted: RegExp, replacement: string): Edit | undefined {
  const first = text.charAt(from);
  if (/["{[]/.test(first))
    return { from, to: endOfNested(text, from), replacement: first === '"' ? `"${hidden}"` : replacement };
  const pattern = first === "'" ? singleQuoted : unquoted;
  pattern.lastIndex = from;
  const value = pattern.exec(text)?.[0].trimEnd() ?? '';
  return value === '' || value === 'null' ? undefined : { from, to: from + value.length, replacement };
}

function endOfNested(text: string, from: number): number {
  let open = 0;
  stringOrBracket.lastIndex = from;
  for (let match; (match = stringOrBracket.exec(text));) {
    if (match[0] === '{' || match[0] === '[') open++;
    else if (match[0] === '}' || match[0] === ']') open--;
    if (open === 0) return stringOrBracket.lastIndex;
  }
  return text.length;
}
