import { type Document, type ErrorCode, isMap, isNode, isScalar, isSeq, parseDocument, visit } from 'yaml';
import { formatPath, type Locator, type Path, type Problems } from './problems.js';
import { lineAt } from './text-file.js';

/** A configuration before it is checked, from a file or from code. */
export interface Source {
  readonly data: unknown;
  readonly locate: Locator;
}

const quoteHint = 'Put a value in quotes when it holds ": " or starts with a sign such as ! & * @ % {';

// The parser's own messages quote the source, which may be a secret.
const syntaxHints: Partial<Record<ErrorCode, string>> = {
  DUPLICATE_KEY: 'This key appears twice. Remove or rename one',
  MULTIPLE_DOCS: 'A second YAML document starts here. Remove the "---"',
  BAD_DQ_ESCAPE: 'A backslash starts an escape inside double quotes. Use single quotes',
  TAG_RESOLVE_FAILED: 'A value that starts with "!" is a YAML tag. Put it in quotes',
};

// Causes that are hard to see, and that the parser often notices only on a later line.
const suspectLines: readonly (readonly [RegExp, string])[] = [
  [/^ *\t\s*[^\s#]/, 'YAML does not allow tabs for indentation. Use spaces'],
  [/^ *(-|[\w-]+:)? *[\u00a0\u3000]/, 'This line has a no-break or full-width space. Type an ordinary one'],
  [/^ *[\w-]+：/, 'This key ends in a full-width colon. Type ": "'],
  [/^```/, 'This line is Markdown, not YAML. Remove it'],
];

function syntaxHint(code: ErrorCode, line: string): string {
  const hint = /[{[].*\{/.test(line)
    ? "Inside { } or [ ], a value that holds ${NAME} or {name} needs quotes, as in { key: '${NAME}' }"
    : `Check the indentation, and that brackets and quotes are closed. ${quoteHint}`;
  return syntaxHints[code] ?? `Not valid YAML. ${hint}`;
}

/** Where the deepest part of the path that exists starts. */
function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const key of path) {
    const pair = isMap(node) ? node.items.find((item) => isScalar(item.key) && item.key.value === key) : undefined;
    const start = isSeq(node) ? node.get(key, true) : pair?.key;
    if (!isNode(start)) break;
    offset = start.range?.[0] ?? offset;
    node = pair ? pair.value : start;
  }
  return offset;
}

/** Mappings come out as `Map`s, which keep their order, and integers as `bigint`s, which keep their digits. */
export function parseYaml(text: string, name: string, problems: Problems): Source | undefined {
  const document = parseDocument(text, { merge: true, stringKeys: true, intAsBigInt: true, prettyErrors: false });
  const faults = [...document.errors, ...document.warnings];
  // A file with duplicate keys can still be checked for everything else.
  let broken = faults.some(({ code }) => code !== 'DUPLICATE_KEY');
  const lines = text.split('\n');
  const hints = new Map<number, string>();
  for (const [index, line] of broken ? lines.entries() : []) {
    const [, hint] = suspectLines.find(([pattern]) => pattern.test(line)) ?? [];
    if (hint) hints.set(index + 1, hint);
  }
  for (const { code, pos } of faults) {
    const line = lineAt(text, pos[0]);
    if (!hints.has(line)) hints.set(line, syntaxHint(code, lines[line - 1] ?? ''));
  }
  visit(document, {
    Alias(_key, alias) {
      if (alias.resolve(document)) return;
      hints.set(lineAt(text, alias.range?.[0] ?? 0), `No such anchor. ${quoteHint}`);
      broken = true;
    },
  });
  for (const [line, hint] of [...hints].sort(([one], [other]) => one - other)) problems.add(`${name}:${line}`, hint);
  if (broken) return undefined;

  const locate: Locator = (path) =>
    `${name}:${lineAt(text, offsetOf(document, path))}${path.length ? `: ${formatPath(path)}` : ''}`;
  try {
    return { data: document.toJS({ mapAsMap: true, maxAliasCount: 10_000 }), locate };
  } catch {
    problems.add(name, 'Aliases expand more than 10,000 times, or "<<" merges something other than a mapping');
    return undefined;
  }
}
