import './inputs.css';
import { Upload } from 'lucide-react';
import { type ComponentProps, type DragEvent, type ReactNode, useState } from 'react';

interface CommitProps extends Omit<ComponentProps<'input'>, 'value'> {
  value: string;
  onCommit: (value: string) => void;
}

/** Commits on Enter, or when the focus leaves. It goes back to `value` when the change is not taken. */
export function CommitInput({ value, onCommit, ...rest }: CommitProps) {
  const [typed, setTyped] = useState<string>();
  const commit = () => {
    if (typed !== undefined && typed.trim() !== value) onCommit(typed.trim());
    setTyped(undefined);
  };
  return (
    <input
      spellCheck={false}
      {...rest}
      value={typed ?? value}
      onChange={(event) => setTyped(event.target.value)}
      onBlur={commit}
      onKeyDown={(event) => event.key === 'Enter' && !event.nativeEvent.isComposing && commit()}
    />
  );
}

/** Spread onto an element that takes dropped files. It has `data-over` while some hover. */
export function useFileDrop(onFiles: (files: File[]) => void) {
  const [over, setOver] = useState(false);
  const handle = (hovering: boolean) => (event: DragEvent) => {
    if (!event.dataTransfer.types.includes('Files')) return;
    event.preventDefault();
    setOver(hovering);
    if (event.type === 'drop') onFiles([...event.dataTransfer.files]);
  };
  return {
    'data-over': over || undefined,
    onDragOver: handle(true),
    onDragLeave: handle(false),
    onDrop: handle(false),
  };
}

interface FilesProps {
  label: string;
  multiple?: boolean;
  onFiles: (files: File[]) => void;
}

/** Invisible, so put it in a label. */
export function FileInput({ label, multiple, onFiles }: FilesProps) {
  return (
    <input
      className="file-input"
      type="file"
      aria-label={label}
      multiple={multiple}
      onChange={({ target }) => {
        onFiles([...(target.files ?? [])]);
        // So that the same file can be chosen again.
        target.value = '';
      }}
    />
  );
}

export function DropZone({ children, ...props }: FilesProps & { children: ReactNode }) {
  return (
    <label className="drop-zone" {...useFileDrop(props.onFiles)}>
      <Upload />
      <strong>{props.label}</strong>
      <small className="muted">{children}</small>
      <FileInput {...props} />
    </label>
  );
}
