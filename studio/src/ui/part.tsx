import { ChevronRight } from 'lucide-react';
import { type ReactNode, useMemo } from 'react';
import { parseJson, stringifyJson } from '../api/json';
import { Badge, Status } from './badge';
import { JsonView, Masked } from './json-view';
import { TextView } from './text';

/** For a value whose reply does not list its masked fields. Markdown's ***emphasis*** is no mask. */
export const looksMasked = (value: unknown) =>
  /[:=：>]\s*\\*["']?\*{3}(?![*\p{L}\d])/u.test(typeof value === 'string' ? value : stringifyJson(value));

interface PartProps {
  title: string;
  note?: ReactNode;
  /** While a part that starts folded is so, this text's beginning stands beside the title, up to its first mask. */
  preview?: string;
  /** It holds masked values, so it is marked, and starts folded. */
  masked?: boolean;
  folded?: boolean;
  children: ReactNode;
}

/** A titled part of a card, which can be folded. */
export function Part({ title, note, preview, masked, folded, children }: PartProps) {
  const open = !masked && !folded;
  return (
    <details className="part" open={open}>
      <summary className="row">
        <ChevronRight />
        <span className="truncate">{title}</span>
        {masked && <Masked />}
        {!open && preview && <span className="truncate preview">{preview.slice(0, 200).replace(/\*{3}.*/s, '…')}</span>}
        <span className="faint push nowrap">{note}</span>
      </summary>
      <div className="stack">{children}</div>
    </details>
  );
}

/** Shows nothing without a text. */
export function TextPart({
  title,
  text,
  masked = looksMasked(text),
}: {
  title: string;
  text?: string | null;
  masked?: boolean;
}) {
  if (!text) return null;
  return (
    <Part title={title} masked={masked} preview={text}>
      <TextView text={text} />
    </Part>
  );
}

function objectIn(text: string): unknown {
  try {
    return /^\s*[[{]/.test(text) && parseJson(text);
  } catch {
    return undefined;
  }
}

/** A tool's arguments or result: a tree if the text is JSON. */
export function DataView({ text }: { text: string }) {
  const value = useMemo(() => objectIn(text), [text]);
  return value ? <JsonView value={value} /> : <TextView text={text} mono />;
}

interface Call {
  name: string;
  arguments: unknown;
  result?: string;
  status?: string | null;
  /** Where a rehearsal took the result from. */
  source?: string;
}

export function CallPart({ call: { name, arguments: sent, result, status, source } }: { call: Call }) {
  const note = (
    <span className="row">
      {source && <Badge tone={source === 'missing' ? 'warning' : 'neutral'}>{source}</Badge>}
      {status && <Status status={status} />}
    </span>
  );
  return (
    <Part
      title={name}
      note={note}
      preview={stringifyJson(sent)}
      masked={looksMasked(sent) || looksMasked(result)}
      folded
    >
      <JsonView value={sent} />
      {result && <DataView text={result} />}
    </Part>
  );
}
