import { useRef, useState } from 'react';
import { Link } from 'react-router';
import { Badge, Button, Card, DropZone, formatBytes, plural, Status } from '../../ui';
import { type Document, documentPath, isPending, pollMs, readDocument, refresh, upload } from './documents';

interface Upload {
  file: File;
  sent?: number;
  document?: Document;
  failure?: string;
}

const isOver = ({ document, failure }: Upload) =>
  failure !== undefined || (document !== undefined && !isPending(document));

function Row({ name, item }: { name: string; item: Upload }) {
  const { file, sent, document, failure = document?.error_message } = item;
  const read = document?.pages ? (document.pages_read ?? 0) / document.pages : 0;
  const status = failure ? 'failed' : (document?.status ?? (sent === undefined ? 'queued' : 'uploading'));
  return (
    <li className="field">
      <div className="row">
        <span className="truncate">
          {document ? <Link to={documentPath(name, document.id)}>{file.name}</Link> : file.name}
        </span>
        <small className="faint nowrap">{formatBytes(file.size)}</small>
        <span className="row push">
          {!!document?.unread.length && <Badge tone="warning">{plural(document.unread.length, 'unread part')}</Badge>}
          <Status status={status} />
        </span>
      </div>
      {!isOver(item) && <progress aria-label={`Progress of ${file.name}`} value={((sent ?? 0) + read) / 2} />}
      {failure && (
        <small className="failure" role="alert">
          {failure}
        </small>
      )}
    </li>
  );
}

/** Each file is a request of its own, so that one that is refused takes no other with it. */
export function Uploads({ name }: { name: string }) {
  const [uploads, setUploads] = useState<Upload[]>([]);
  const queue = useRef(Promise.resolve());

  async function send(file: File): Promise<void> {
    const note = (changes: Partial<Upload>) =>
      setUploads((all) => all.map((one) => (one.file === file ? { ...one, ...changes } : one)));
    const fail = (error: unknown) => note({ failure: (error as Error).message });
    const watch = (document: Document) => {
      note({ document, sent: 1 });
      if (isPending(document))
        setTimeout(() => void readDocument(name, document.id, { limit: 1 }).then(watch, fail), pollMs);
      else void refresh();
    };
    await upload(name, file, (sent) => note({ sent })).then(watch, fail);
  }

  const add = (files: File[]) => {
    setUploads((all) => [...files.map((file) => ({ file })), ...all]);
    for (const file of files) queue.current = queue.current.then(() => send(file));
  };
  const clear = (
    <Button variant="ghost" onClick={() => setUploads(uploads.filter((one) => !isOver(one)))}>
      Clear finished
    </Button>
  );
  return (
    <Card title="Add documents" actions={uploads.some(isOver) && clear}>
      <DropZone label="Drop files here, or choose some" multiple onFiles={add}>
        A file replaces the document of the same name.
      </DropZone>
      {uploads.length > 0 && (
        <ul className="stack" aria-label="Uploads">
          {uploads.map((item, index) => (
            <Row key={uploads.length - index} name={name} item={item} />
          ))}
        </ul>
      )}
    </Card>
  );
}
