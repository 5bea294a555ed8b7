import type { Viewer } from '../../access/principal.js';
import type { Query } from '../../runs/asking/query.js';
import type { QueryDto } from './requests.js';

type Manner = Pick<Query, 'idempotencyKey' | 'background' | 'ownWorker' | 'continues'>;

/** What a checked body asks, for whoever sent it. */
export function queryOf({ tenant, userId, agents }: Viewer, body: QueryDto, manner: Manner): Query {
  return {
    tenant,
    userId,
    agents,
    sessionId: body.session_id,
    agent: body.agent,
    content: body.content,
    attachments: body.attachments,
    timeZone: body.time_zone,
    metadata: body.metadata,
    outputSchema: body.output_schema,
    supersede: body.supersede,
    ...manner,
  };
}
