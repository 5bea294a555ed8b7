import { canonicalJson, parseJson, stringifyJson } from '../core/json.js';
import { includes } from '../runs/journal/rehearsal.js';
import type { RunView } from '../runs/views/run.js';
import type { ExpectedCall } from './cases.js';
import type { CallView, Matcher } from './views.js';

const unspaced = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}`;
const letter = String.raw`(?:(?![${unspaced}])[\p{L}\p{M}\p{N}])`;
/** A word or a number with all that belongs to it (`-5.25`, `A-17`, `non-refundable`, `十五`), or any other sign. */
const token = new RegExp(
  String.raw`(?:(?<!${letter})(?:-\p{Sc}?|\.)(?=\d))?${letter}+(?:(?:['_-]|(?<=\d)[.,:/⁄](?=\d))${letter}+)*[+#]*` +
    String.raw`|[零〇一二两三四五六七八九十百千万亿]+|非常|\S|\n`,
  'gu',
);
const pause = /^[.,;:!?。、—\n]$/;
/** Punctuation and Markdown, but for signs that carry meaning. */
const decoration = /^(?![%#&@])[\p{P}`~|\n]$/u;
const negation = /^(?:no|not|never|neither|nor|cannot|unable|without|\w+n't|[不没未无非沒無])$/;
/** These turn up in any prose, so they count only as the opening of an answer. */
const common = /^(?:yes|no|true|false|[a-z]|[是否对错])$/;

function tokensOf(text: string): string[] {
  const plain = text.normalize('NFKC').toLowerCase().replaceAll('’', "'").replace(/[−–]/g, '-');
  return (plain.match(token) ?? []).map((one) =>
    /^-?(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d\d?)?$/.test(one)
      ? one.replaceAll(',', '').replace(/\.00?$|(?<=\.\d)0$/, '')
      : one,
  );
}

/** The words of a text, each with the number of its clause. */
function wordsOf(text: string): { word: string; clause: number }[] {
  let clause = 0;
  return tokensOf(text).flatMap((word) => {
    if (pause.test(word)) clause++;
    return decoration.test(word) ? [] : [{ word, clause }];
  });
}

/** Whether the answer has the expected words whole and in a row, with no negation next to them. */
function says(answer: string, expected: string): boolean {
  const wanted = wordsOf(expected).map(({ word }) => word);
  const words = wordsOf(answer);
  if (wanted.length === 0) return answer.trim() === expected;
  if (wanted.length === 1 && common.test(wanted[0] ?? ''))
    return words[0]?.word === wanted[0] && words[1]?.clause !== words[0]?.clause;
  return words.some(({ clause }, start) => {
    if (!wanted.every((word, offset) => words[start + offset]?.word === word)) return false;
    const end = start + wanted.length;
    const before = words.slice(Math.max(start - 4, 0), start).filter((one) => one.clause === clause);
    const after = words.slice(end, end + 2).filter((one) => one.clause === words[end - 1]?.clause);
    // In `shipped without delay` and `shipped with no delay`, it is the delay that is denied.
    const near = /^with(?:out)?$/.test(after[0]?.word ?? '') ? before : [...before, ...after];
    return !near.some(({ word }) => negation.test(word));
  });
}

function dataIn({ structured, content }: Pick<RunView, 'content' | 'structured'>): unknown {
  try {
    return structured ?? parseJson((content ?? '').trim().replace(/^```\w*\n|\n```$/g, ''));
  } catch {
    return undefined;
  }
}

/** Why the answer is not the expected one, if it is not. */
export function outputProblem(
  match: Exclude<Matcher, 'judge'>,
  expected: string | object,
  run: Pick<RunView, 'content' | 'structured'>,
): string | undefined {
  if (typeof expected !== 'string') {
    const data = dataIn(run);
    if (data === undefined) return 'The answer is not JSON.';
    const same = match === 'exact' ? canonicalJson(data) === canonicalJson(expected) : includes(data, expected);
    return same ? undefined : 'The answer differs from the expected JSON.';
  }
  const answer = run.content ?? '';
  if (match === 'exact')
    return answer.trim() === expected ? undefined : 'The answer is not exactly the expected output.';
  const found = match === 'contains' ? answer.toLowerCase().includes(expected.toLowerCase()) : says(answer, expected);
  return found ? undefined : 'The answer does not say the expected output.';
}

/** Each expected call needs a call of its own, in any order. One that never reached its tool is none. */
export function callsProblem(expected: readonly ExpectedCall[], made: readonly CallView[]): string | undefined {
  if (expected.length === 0) return made[0] && `No tool call was expected, but ${made[0].name} was called.`;
  const valid = made.filter(({ status, source }) => source !== undefined || status !== 'error');
  const owners = new Map<CallView, ExpectedCall>();
  const place = (wanted: ExpectedCall, tried = new Set<CallView>()): boolean =>
    valid.some((call) => {
      if (tried.has(call) || call.name !== wanted.name || !includes(call.arguments, wanted.arguments)) return false;
      tried.add(call);
      const owner = owners.get(call);
      if (owner && !place(owner, tried)) return false;
      owners.set(call, wanted);
      return true;
    });
  const unmet = expected.find((wanted) => !place(wanted));
  return unmet && `An expected call was not made: ${unmet.name} ${stringifyJson(unmet.arguments)}`;
}
