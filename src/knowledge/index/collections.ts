import { GatewayError } from '../../core/errors.js';
import type { Sql } from './database.js';
import type { Collection, CollectionSummary } from './index.js';

export interface CollectionRow extends Collection {
  readonly id: number;
  readonly model: string | null;
  readonly dimensions: number | null;
}

const select = 'SELECT * FROM knowledge_collections WHERE base = $1 AND tenant = $2';

export async function findCollection(sql: Sql, { base, tenant }: Collection): Promise<CollectionRow | undefined> {
  return (await sql.query<CollectionRow>(select, base, tenant))[0];
}

/** Every write to a collection begins here, so that writes to one never interleave, on any number of replicas. */
export async function lockCollection(sql: Sql, { base, tenant }: Collection): Promise<CollectionRow | undefined> {
  return (await sql.query<CollectionRow>(`${select} FOR UPDATE`, base, tenant))[0];
}

export async function lockOrCreate(sql: Sql, collection: Collection): Promise<CollectionRow> {
  for (;;) {
    const row = await lockCollection(sql, collection);
    if (row) return row;
    const insert = 'INSERT INTO knowledge_collections (base, tenant) VALUES ($1, $2) ON CONFLICT DO NOTHING';
    await sql.query(insert, collection.base, collection.tenant);
  }
}

/** Vectors of two models do not compare, even when they have one length. */
export function checkEmbedding(row: CollectionRow, model: string, dimensions: number): void {
  if ((row.model ?? model) === model && (row.dimensions ?? dimensions) === dimensions) return;
  throw new GatewayError(
    'embedding_mismatch',
    `The knowledge base "${row.base}" is embedded with ${row.model ?? model} (${row.dimensions ?? dimensions} dimensions), ` +
      `not with ${model} (${dimensions}). Go back to that model, or embed the base again.`,
  );
}

export async function summarize(sql: Sql, base: string, tenant?: string): Promise<CollectionSummary[]> {
  const rows = await sql.query<Omit<CollectionRow, 'id'> & Omit<CollectionSummary, 'embedding'>>(
    `SELECT base, tenant, model, dimensions,
       (SELECT count(*) FROM knowledge_documents WHERE collection = c.id) AS documents,
       (SELECT count(*) FROM knowledge_jobs WHERE collection = c.id) AS pending,
       (SELECT count(*) FROM knowledge_documents WHERE collection = c.id AND status = 'failed') AS failed,
       (SELECT coalesce(sum(live), 0) FROM knowledge_segments WHERE collection = c.id) AS chunks
     FROM knowledge_collections c WHERE base = $1 ${tenant === undefined ? '' : 'AND tenant = $2'} ORDER BY tenant`,
    base,
    ...(tenant === undefined ? [] : [tenant]),
  );
  return rows.map(({ model, dimensions, ...summary }) =>
    model === null ? summary : { ...summary, embedding: { model, dimensions: dimensions ?? undefined } },
  );
}
