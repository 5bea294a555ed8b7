import { z } from 'zod';
import { parseJson, stringifyJson } from '../../core/json.js';
import type { Passage, Retriever } from '../../core/knowledge.js';
import type { ToolBreaker } from '../breaker.js';
import { Outage } from '../failures.js';
import type { HeaderSet } from '../http/header-template.js';
import type { HttpClient, HttpRequest } from '../http/http-client.js';
import { readReply } from '../http/reply.js';
import type { UrlTemplate } from '../http/url-template.js';
import { documentId, passageFields, validated } from './own-retriever.js';

export interface RetrieverEndpoint {
  readonly url: UrlTemplate;
  readonly headers: HeaderSet;
  readonly client: HttpClient;
  readonly breaker: ToolBreaker;
}

const image = z.object({ media_type: z.string(), data: z.base64() });
const reply = z.object({
  items: z.array(z.object({ ...passageFields, document_id: documentId, image: image.nullish() })),
});

function jsonOf(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    throw new Error("The retriever's reply is not JSON, or is longer than 8 MiB");
  }
}

function passagesIn(text: string): Passage[] {
  try {
    return validated(reply, jsonOf(text)).items.map(({ document_id: documentId, image, ...passage }) => ({
      ...passage,
      documentId,
      image: image ? { mediaType: image.media_type, bytes: Buffer.from(image.data, 'base64') } : undefined,
    }));
  } catch (cause) {
    throw new Outage('The service answered, but not with passages.', { cause });
  }
}

export function httpRetriever({ url, headers, client, breaker }: RetrieverEndpoint): Retriever {
  return {
    checkCaller: headers.render,
    search(search) {
      const { query, topK, filter, tenant, userId, sessionId = '', signal, span } = search;
      const request: HttpRequest = {
        origin: url.origin,
        path: url.render({}, []),
        method: 'POST',
        headers: {
          accept: 'application/json',
          'content-type': 'application/json',
          ...headers.render({ ...search, sessionId }),
          ...span?.headers,
        },
        body: stringifyJson({ query, top_k: topK, filter, tenant, user_id: userId }),
        repeatable: true,
        signal,
      };
      return breaker.run(signal, async () => passagesIn(readReply(request, await client.send(request))));
    },
  };
}
