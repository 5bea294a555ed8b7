import { Check, Copy } from 'lucide-react';
import { useState } from 'react';
import { Button } from './controls';
import { formatCount, formatTime } from './format';

export const shownCharacters = 4000;

/** What a model, a user or a tool wrote. It is never read as HTML or Markdown. */
export function TextView({ text, mono, whole }: { text: string; mono?: boolean; whole?: boolean }) {
  const [opened, setOpened] = useState(false);
  const cut = !whole && !opened && text.length > shownCharacters;
  return (
    <div className={mono ? 'text code' : 'text'} dir="auto">
      {cut ? `${text.slice(0, shownCharacters)}… ` : text}
      {cut && (
        <button type="button" className="link" onClick={() => setOpened(true)}>
          Show all {formatCount(text.length)} characters
        </button>
      )}
    </div>
  );
}

export function Time({ at, milliseconds }: { at: string; milliseconds?: boolean }) {
  return (
    <time dateTime={at} title={at}>
      {formatTime(at, milliseconds)}
    </time>
  );
}

export function CopyButton({ text, label }: { text: string; label: string }) {
  const [copied, setCopied] = useState(false);
  // Browsers offer the clipboard only on HTTPS and localhost.
  if (!isSecureContext) return null;
  const copy = () => void navigator.clipboard.writeText(text).then(() => setCopied(true));
  const icon = copied ? Check : Copy;
  return <Button variant="ghost" icon={icon} aria-label={label} onClick={copy} onBlur={() => setCopied(false)} />;
}

export function Id({ id }: { id: string }) {
  return (
    <span className="id">
      <code className="truncate">{id}</code>
      <CopyButton text={id} label="Copy the id" />
    </span>
  );
}
