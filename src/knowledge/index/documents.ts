import { parseJson } from '../../core/json.js';
import { findCollection, lockCollection } from './collections.js';
import { checkNames, type Sql, type Value } from './database.js';
import type { Chunk, Collection, DocumentStatus, Listing, StoredDocument } from './index.js';
import { removeVersions } from './segments.js';
import { versionsPassing } from './tags.js';

/** What is said of one version, kept as JSON. */
export type Details = Pick<StoredDocument, 'title' | 'url' | 'metadata' | 'mediaType' | 'size' | 'report'>;

export type DocumentRow = Readonly<{
  collection: number;
  id: string;
  /** The published one; before there is one, the latest upload. */
  version: number;
  /** The version that is queued or being processed. */
  job: number | null;
  status: DocumentStatus;
  error: string | null;
  hash: string;
  details: string;
  chunks: number;
  created_at: number;
  updated_at: number;
}>;

export const detailsOf = (json: string): Details => parseJson(json) as Details;

export function documentOf(row: DocumentRow): StoredDocument {
  const { id, status, hash, chunks } = row;
  const times = { createdAt: row.created_at, updatedAt: row.updated_at };
  return { id, ...detailsOf(row.details), status, error: row.error ?? undefined, hash, chunks, ...times };
}

export async function findDocuments(
  sql: Sql,
  collection: number,
  { limit, after, ids, status }: Omit<Listing, 'filter'>,
  versions?: { readonly of: 'version' | 'job'; readonly among: ReadonlySet<number> },
): Promise<DocumentRow[]> {
  checkNames([...(ids ?? []), after ?? '']);
  const values: Value[] = [collection, limit];
  const where = (condition: string, value?: Value): string =>
    value === undefined ? '' : `AND ${condition.replace('?', `$${values.push(value)}`)}`;
  // The sum keeps the planner from walking the whole collection when the versions are known.
  return sql.query(
    `SELECT * FROM knowledge_documents WHERE collection ${versions ? '+ 0' : ''} = $1
     ${where('id > ?', after)} ${where('id = ANY(?)', ids)} ${where('status = ?', status)}
     ${versions ? where(`${versions.of} = ANY(?)`, [...versions.among]) : ''} ORDER BY id LIMIT $2`,
    ...values,
  );
}

export async function listDocuments(sql: Sql, name: Collection, listing: Listing): Promise<StoredDocument[]> {
  const collection = await findCollection(sql, name);
  if (!collection) return [];
  const among = await versionsPassing(sql, collection.id, listing.filter);
  const rows = await findDocuments(sql, collection.id, listing, among && { of: 'version', among });
  const pending = rows.flatMap(({ job }) => job ?? []);
  const select = 'SELECT version, details FROM knowledge_jobs WHERE version = ANY($1)';
  const jobs = pending.length > 0 ? await sql.query<{ version: number; details: string }>(select, pending) : [];
  const reports = new Map(jobs.map(({ version, details }) => [version, detailsOf(details).report]));
  return rows.map((row) => (row.job === null ? documentOf(row) : { ...documentOf(row), report: reports.get(row.job) }));
}

export async function listChunks(
  sql: Sql,
  name: Collection,
  id: string,
  { from, limit }: { from: number; limit: number },
): Promise<Chunk[]> {
  const collection = await findCollection(sql, name);
  const [document] = collection ? await findDocuments(sql, collection.id, { ids: [id], limit: 1 }) : [];
  if (!document || from >= document.chunks) return [];
  const rows = await sql.query<{ text: string; page: number | null; image: Buffer | null; image_type: string }>(
    'SELECT text, page, image, image_type FROM knowledge_chunks WHERE version = $1 AND position >= $2 ORDER BY position LIMIT $3',
    document.version,
    from,
    limit,
  );
  return rows.map(({ text, page, image, image_type }) => ({
    text,
    page: page ?? undefined,
    image: image ? { mediaType: image_type, bytes: image } : undefined,
  }));
}

export async function deleteDocuments(
  sql: Sql,
  name: Collection,
  { ids, filter }: Pick<Listing, 'ids' | 'filter'>,
): Promise<number> {
  const collection = await lockCollection(sql, name);
  if (!collection) return 0;
  const among = await versionsPassing(sql, collection.id, filter);
  const removed: number[] = [];
  // A filter also takes a document whose pending replacement passes it.
  for (const versions of among ? (['version', 'job'] as const).map((of) => ({ of, among })) : [undefined]) {
    for (let rows; (rows = await findDocuments(sql, collection.id, { ids, limit: 2000 }, versions)).length > 0;) {
      const shown = rows.map(({ version }) => version);
      await sql.query('DELETE FROM knowledge_documents WHERE version = ANY($1)', shown);
      await deleteFrom(sql, versionTables, [...shown, ...rows.flatMap(({ job }) => job ?? [])]);
      removed.push(...shown);
    }
  }
  if (removed.length > 0) await removeVersions(sql, collection, removed, true);
  // An empty collection starts afresh, with any model.
  if ((await findDocuments(sql, collection.id, { limit: 1 })).length === 0) {
    await sql.query('DELETE FROM knowledge_collections WHERE id = $1', collection.id);
  }
  return removed.length;
}

export const jobTables = ['knowledge_jobs', 'knowledge_uploads'];
export const versionTables = [...jobTables, 'knowledge_chunks', 'knowledge_tags'];

export async function deleteFrom(sql: Sql, tables: readonly string[], versions: readonly number[]): Promise<void> {
  if (versions.length === 0) return;
  for (const table of tables) await sql.query(`DELETE FROM ${table} WHERE version = ANY($1)`, versions);
}
