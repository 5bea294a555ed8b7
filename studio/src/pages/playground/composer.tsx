import { ArrowUp, Paperclip, Square, X } from 'lucide-react';
import { useState } from 'react';
import { Button, FileInput, formatBytes, useFileDrop } from '../../ui';

interface Props {
  placeholder: string;
  disabled: boolean;
  /** Calls `sent` once the message is taken. A refused one stays here. */
  onSend: (content: string, files: File[], sent: () => void) => void;
  onStop?: () => void;
}

export function Composer({ placeholder, disabled, onSend, onStop }: Props) {
  const [text, setText] = useState('');
  const [files, setFiles] = useState<File[]>([]);
  const attach = (more: File[]) => setFiles([...files, ...more]);
  const ready = !disabled && (text.trim() !== '' || files.length > 0);
  const send = () => {
    if (!ready) return;
    onSend(text.trim(), files, () => {
      setText((now) => (now.startsWith(text) ? now.slice(text.length) : now));
      setFiles((now) => now.filter((file) => !files.includes(file)));
    });
  };
  return (
    <div className="composer" {...useFileDrop(attach)}>
      <textarea
        aria-label="Message"
        placeholder={placeholder}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onPaste={({ clipboardData }) => clipboardData.getData('text') || attach([...clipboardData.files])}
        onKeyDown={(event) => {
          if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
          event.preventDefault();
          send();
        }}
      />
      <div className="row wrap">
        <label className="button ghost square" title="Attach files">
          <Paperclip />
          <FileInput label="Attach files" multiple onFiles={attach} />
        </label>
        {files.map((file, index) => (
          <span key={index} className="row file-chip">
            <span className="truncate">{file.name}</span>
            <span className="faint nowrap">{formatBytes(file.size)}</span>
            <Button
              variant="ghost"
              icon={X}
              aria-label={`Remove ${file.name}`}
              onClick={() => setFiles(files.toSpliced(index, 1))}
            />
          </span>
        ))}
        <div className="row push">
          {onStop && (
            <Button icon={Square} onClick={onStop}>
              Stop
            </Button>
          )}
          <Button variant="primary" icon={ArrowUp} disabled={!ready} onClick={send}>
            Send
          </Button>
        </div>
      </div>
    </div>
  );
}
