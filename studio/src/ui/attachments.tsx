import { useMutation, useQuery } from '@tanstack/react-query';
import { Download } from 'lucide-react';
import { useCallback } from 'react';
import { request, type Schemas } from '../api/client';
import { Button } from './controls';
import { formatBytes } from './format';
import { ErrorState } from './states';

type Attachment = Schemas['Attachment'];

const maxPreviewBytes = 20 * 2 ** 20;
/** An element's own request would carry no credentials. */
const bytesOf = async ({ url }: Attachment) => (await request(url)).blob();

export function saveFile(name: string, blob: Blob): void {
  const link = Object.assign(document.createElement('a'), { href: URL.createObjectURL(blob), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}

function Preview({ attachment }: { attachment: Attachment }) {
  const { type, url, name } = attachment;
  const { data, error } = useQuery({ queryKey: [url], queryFn: () => bytesOf(attachment), staleTime: Infinity });
  const show = useCallback(
    (element: HTMLImageElement | HTMLMediaElement | null) => {
      if (!element || !data) return;
      const source = (element.src = URL.createObjectURL(data));
      return () => URL.revokeObjectURL(source);
    },
    [data],
  );
  if (!data) return <ErrorState error={error} />;
  if (type === 'image') return <img ref={show} alt={name ?? 'Attached image'} />;
  return type === 'audio' ? <audio ref={show} controls /> : <video ref={show} controls />;
}

export function Attachments({ attachments }: { attachments: readonly Attachment[] }) {
  const download = useMutation({
    mutationFn: async (attachment: Attachment) => saveFile(attachment.name ?? attachment.id, await bytesOf(attachment)),
  });
  if (attachments.length === 0) return null;
  return (
    <div className="attachments">
      {attachments.map((attachment, index) => (
        <figure key={index}>
          {attachment.type !== 'file' && attachment.size <= maxPreviewBytes && <Preview attachment={attachment} />}
          <figcaption className="row">
            <span className="truncate">{attachment.name ?? attachment.media_type}</span>
            <span className="faint nowrap">{formatBytes(attachment.size)}</span>
            <Button variant="ghost" icon={Download} aria-label="Download" onClick={() => download.mutate(attachment)} />
          </figcaption>
        </figure>
      ))}
      <ErrorState error={download.error} />
    </div>
  );
}
