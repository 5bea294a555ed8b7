import { ChevronRight } from 'lucide-react';
import { type ReactNode, useMemo } from 'react';
import { parseJson } from '../api/json';
import { JsonView, Masked } from './json-view';
import { TextView } from './text';

interface PartProps {
  title: string;
  note?: ReactNode;
  /** It holds masked values, so it is marked, and starts folded. */
  masked?: boolean;
  folded?: boolean;
  children: ReactNode;
}

/** A titled part of a card, which can be folded. */
export function Part({ title, note, masked, folded, children }: PartProps) {
  return (
    <details className="part" open={!masked && !folded}>
      <summary className="row">
        <ChevronRight />
        <span className="truncate">{title}</span>
        {masked && <Masked />}
        <span className="faint push nowrap">{note}</span>
      </summary>
      <div className="stack">{children}</div>
    </details>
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
