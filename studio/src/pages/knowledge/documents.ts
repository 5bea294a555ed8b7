import { api, ApiError, dataOf, prefix, type Schemas } from '../../api/client';
import { credentials } from '../../api/credentials';
import { parseJson } from '../../api/json';
import { queryClient } from '../../api/queries';

export type Document = Schemas['Document'];

export const pollMs = 1000;
export const isPending = ({ status }: Document) => status === 'queued' || status === 'processing';
export const basePath = (name: string) => `/knowledge/${encodeURIComponent(name)}`;
/** An id is any text, which proxies would alter in a path. */
export const documentPath = (name: string, id: string) => `${basePath(name)}/document?${new URLSearchParams({ id })}`;
export const refresh = () => queryClient.invalidateQueries({ queryKey: ['knowledge'] });

export function readDocument(name: string, id: string, query: { cursor?: string; limit?: number }) {
  return dataOf(api.GET('/knowledge/{name}/documents/{id}', { params: { path: { name, id }, query } }));
}

/** `fetch` tells nothing of an upload's progress. */
export function upload(name: string, file: File, onProgress: (share: number) => void): Promise<Document> {
  const body = new FormData();
  body.set('file', file);
  const request = new XMLHttpRequest();
  request.open('POST', `${prefix}${basePath(name)}/documents?async=true`);
  const token = credentials.read();
  if (token) request.setRequestHeader('authorization', `Bearer ${token}`);
  request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
  return new Promise((resolve, reject) => {
    request.onloadend = () => {
      const { status, responseText } = request;
      const isJson = request.getResponseHeader('content-type')?.startsWith('application/json');
      const envelope = isJson ? (parseJson(responseText) as Schemas['DocumentPageEnvelope']) : undefined;
      const document = status < 300 && envelope?.data?.items[0];
      const cause = status
        ? `The reply was HTTP ${status}.`
        : 'It is a folder or cannot be read, or the connection was lost.';
      if (document) resolve(document);
      else reject(new ApiError(envelope?.message ?? cause, status));
    };
    request.send(body);
  });
}
