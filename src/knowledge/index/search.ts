import { checkEmbedding, findCollection } from './collections.js';
import type { Sql } from './database.js';
import { detailsOf } from './documents.js';
import type { Collection, Hit, Query, Rankings } from './index.js';
import { bestFirst, rankByKeywords, rankBySketches, type Scope, type Scored, withSlots } from './ranking.js';
import { listSegments } from './segments.js';
import { unitVector } from './sketches.js';
import { versionsPassing } from './tags.js';

/** How many candidates beyond those asked for get their exact cosine. */
const spareCandidates = 150;

interface HitRow {
  readonly id: number;
  readonly document: string;
  readonly details: string;
  readonly position: number;
  readonly page: number | null;
  readonly text: string;
  readonly image_type: string | null;
  readonly sketch_bytes: number | null;
}

export async function search(sql: Sql, name: Collection, { limit, filter, text, vector }: Query): Promise<Rankings> {
  const collection = await findCollection(sql, name);
  if (!collection) return { keyword: [], vector: [] };
  if (vector) checkEmbedding(collection, vector.model, vector.values.length);
  const scope = {
    segments: await withSlots(sql, await listSegments(sql, collection)),
    versions: await versionsPassing(sql, collection.id, filter),
  };
  const byKeywords = text ? await rankByKeywords(sql, scope, text, limit) : [];
  const byVector = vector ? await rankByCosine(sql, scope, unitVector(vector.values), limit) : [];

  const rows = await sql.query<HitRow>(
    `SELECT c.id, d.id AS document, details, position, page, text, image_type, length(sketch) AS sketch_bytes
     FROM knowledge_chunks c JOIN knowledge_documents d ON d.version = c.version WHERE c.id = ANY($1)`,
    [...byKeywords, ...byVector].map(({ chunk }) => chunk),
  );
  const found = new Map(rows.map((row) => [row.id, row]));
  const hits = (ranking: Scored[]): Hit[] =>
    ranking.flatMap(({ chunk, score }) => {
      const row = found.get(chunk);
      return row ? [hitOf(row, score)] : [];
    });
  return { keyword: hits(byKeywords), vector: hits(byVector) };
}

async function rankByCosine(sql: Sql, scope: Scope, query: Float32Array, limit: number): Promise<Scored[]> {
  const candidates = await rankBySketches(sql, scope, query, limit + spareCandidates);
  const exact = await sql.query<Scored>(
    'SELECT id AS chunk, 1 - (vector <=> $2) AS score FROM knowledge_chunks WHERE id = ANY($1)',
    candidates.map(({ chunk }) => chunk),
    query,
  );
  return exact.sort(bestFirst).slice(0, limit);
}

function hitOf({ document, details, position, page, text, image_type, sketch_bytes }: HitRow, score: number): Hit {
  const { title, url, metadata } = detailsOf(details);
  const figure = image_type !== null;
  return {
    documentId: document,
    title,
    url,
    metadata,
    position,
    page: page ?? undefined,
    text,
    score,
    figure,
    embedded: sketch_bytes !== null,
  };
}
