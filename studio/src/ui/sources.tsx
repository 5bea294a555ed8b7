import { FileText } from 'lucide-react';
import type { Schemas } from '../api/client';
import { TextView } from './text';

/** The passages behind an answer. */
export function Sources({ sources }: { sources: readonly Schemas['Source'][] }) {
  if (sources.length === 0) return null;
  return (
    <ol className="sources" aria-label="Sources">
      {sources.map(({ document_id, title, page, url, text, score }, index) => (
        <li key={index}>
          <details>
            <summary className="row">
              <FileText />
              <span className="truncate">{title || document_id}</span>
              {page && <span className="faint nowrap">page {page}</span>}
              <span className="faint push" title="Score">
                {score.toFixed(2)}
              </span>
            </summary>
            <TextView text={text} />
            {url && /^https?:\/\//i.test(url) ? (
              <a className="text" href={url} target="_blank" rel="noreferrer">
                {url}
              </a>
            ) : (
              url && <TextView text={url} />
            )}
          </details>
        </li>
      ))}
    </ol>
  );
}
