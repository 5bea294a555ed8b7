import { randomUUID } from 'node:crypto';
import { stringifyJson } from '../../core/json.js';
import { type CollectionRow, lockCollection, lockOrCreate } from './collections.js';
import { type Sql, storable } from './database.js';
import {
  deleteFrom,
  type Details,
  detailsOf,
  documentOf,
  type DocumentRow,
  findDocuments,
  jobTables,
  versionTables,
} from './documents.js';
import type { Claim, Collection, Job, StoredDocument, Take, Upload } from './index.js';
import { dropSketches } from './segments.js';
import { tagsOf } from './tags.js';

const maxTakes = 3;
/** PostgreSQL sends bytes as hexadecimal text, and a whole upload could outgrow a string. */
const partBytes = 4 * 2 ** 20;

export interface JobRow {
  readonly version: number;
  readonly document: string;
  readonly details: string;
  /** 0 for a job of `reembed`, which has no upload. */
  readonly size: number;
  readonly holder: string | null;
  readonly due_at: number;
  readonly takes: number;
  readonly staged: number;
}

interface Submission {
  readonly id: string;
  readonly hash: string;
  readonly details: Details;
  readonly bytes?: Buffer;
}

export const selectJobs = `SELECT j.*, (SELECT coalesce(max(position) + 1, 0) FROM knowledge_chunks c WHERE c.version = j.version)
  AS staged FROM knowledge_jobs j`;

export const tokenOf = ({ version, holder }: Pick<JobRow, 'version' | 'holder'>): string =>
  `${version}:${holder ?? ''}`;

export async function enqueue(sql: Sql, name: Collection, uploads: readonly Upload[]): Promise<StoredDocument[]> {
  if (uploads.length === 0) return [];
  const latest = [...new Map(uploads.map((upload) => [upload.id, upload])).values()];
  const submissions = latest.map(({ id, hash, bytes, title, url, metadata, mediaType }) => {
    return { id, hash, bytes, details: { title, url, metadata, mediaType, size: bytes.length } };
  });
  return (await submit(sql, await lockOrCreate(sql, name), submissions)).map(documentOf);
}

async function submit(sql: Sql, { id: collection }: CollectionRow, submissions: Submission[]): Promise<DocumentRow[]> {
  const { length: limit } = submissions;
  const earlier = await findDocuments(sql, collection, { ids: submissions.map(({ id }) => id), limit });
  const superseded = earlier.flatMap(({ version, job, chunks }) => (chunks > 0 ? (job ?? []) : version));
  await deleteFrom(sql, versionTables, superseded);
  const shown = earlier.map(({ version }) => version);
  await deleteFrom(sql, ['knowledge_documents'], shown);

  await sql.insert(
    'knowledge_jobs',
    submissions.map(({ id, details, bytes }) => {
      return { collection, document: id, details: stringifyJson(details), size: bytes?.length ?? 0 };
    }),
  );
  const newest = 'SELECT document, version FROM knowledge_jobs WHERE collection = $1 ORDER BY version DESC LIMIT $2';
  const versions = new Map(
    (await sql.query<JobRow>(newest, collection, limit)).map((job) => [job.document, job.version]),
  );
  const jobs = submissions.map((submission) => ({ ...submission, version: versions.get(submission.id) ?? 0 }));
  await sql.insert(
    'knowledge_uploads',
    jobs.flatMap(({ version, bytes }) =>
      bytes ? partsOf(bytes).map((bytes, part) => ({ version, part, bytes })) : [],
    ),
  );
  await sql.insert(
    'knowledge_tags',
    jobs.flatMap(({ version, details }) =>
      tagsOf(collection, details.metadata).flatMap((tags) => tags.map((tag) => ({ version, tag }))),
    ),
  );

  const before = new Map(earlier.map((row) => [row.id, row]));
  const now = Date.now();
  const rows = jobs.map(({ id, hash, details, version }): DocumentRow => {
    const old = before.get(id);
    const published = old?.chunks ? old : { version, details: stringifyJson(details), chunks: 0 };
    return {
      collection,
      id,
      version: published.version,
      details: published.details,
      chunks: published.chunks,
      job: version,
      status: 'queued',
      error: null,
      hash,
      created_at: old?.created_at ?? now,
      updated_at: now,
    };
  });
  await sql.insert('knowledge_documents', rows);
  return rows;
}

function partsOf(bytes: Buffer): Buffer[] {
  const length = Math.ceil(bytes.length / partBytes) || 1;
  return Array.from({ length }, (_, part) => bytes.subarray(part * partBytes, (part + 1) * partBytes));
}

/** Collections take turns, so that one tenant's large upload does not hold up the others. */
let lastServed = 0;

export async function take(sql: Sql, { bases, leaseMs, limit, maxBytes }: Take): Promise<Job[]> {
  const next = `SELECT base, tenant FROM knowledge_jobs j CROSS JOIN knowledge_collections c
    WHERE c.id = j.collection AND j.collection > $2 AND base = ANY($1) AND due_at <= NOW_MS ORDER BY j.collection LIMIT 1`;
  const name =
    (await sql.query<Collection>(next, bases, lastServed))[0] ?? (await sql.query<Collection>(next, bases, 0))[0];
  const collection = name && (await lockCollection(sql, name));
  if (!collection) return [];
  lastServed = collection.id;

  const due = `${selectJobs} WHERE collection = $1 AND due_at <= NOW_MS ORDER BY version LIMIT $2`;
  const rows: JobRow[] = [];
  let bytes = 0;
  for (const row of await sql.query<JobRow>(due, collection.id, limit)) {
    if (row.takes >= maxTakes) {
      await failJob(sql, row, `Reading this document stopped its worker ${maxTakes} times, so it was given up.`);
      continue;
    }
    // A job that may have killed a worker goes alone, so that it takes no other down with it again.
    if (rows[0] && (rows[0].takes > 0 || row.takes > 0 || bytes + row.size > maxBytes)) break;
    rows.push(row);
    bytes += row.size;
  }

  const holder = randomUUID();
  const versions = rows.map(({ version }) => version);
  const hold = 'UPDATE knowledge_jobs SET holder = $2, takes = takes + 1, due_at = NOW_MS + $3 WHERE version = ANY($1)';
  await sql.query(hold, versions, holder, Math.ceil(leaseMs));
  await setStatus(sql, versions, 'processing');
  const parts = await sql.query<{ job: number; hash: string; bytes: Buffer | null }>(
    `SELECT job, hash, bytes FROM knowledge_documents LEFT JOIN knowledge_uploads u ON u.version = job
     WHERE job = ANY($1) ORDER BY part`,
    versions,
  );
  const byVersion = new Map(versions.map((version) => [version, [] as typeof parts]));
  for (const part of parts) byVersion.get(part.job)?.push(part);
  return rows.map(({ version, document: id, details, staged }) => {
    const { title, url, metadata, mediaType, report } = detailsOf(details);
    const own = byVersion.get(version) ?? [];
    const content = { hash: own[0]?.hash ?? '', bytes: Buffer.concat(own.flatMap(({ bytes }) => bytes ?? [])) };
    const claim = { collection: name, token: tokenOf({ version, holder }) };
    return { ...claim, id, title, url, metadata, mediaType, ...content, staged, report, reembed: !own[0]?.bytes };
  });
}

/** Locks each collection of these claims in turn, and works on the jobs that are still held. Gives their tokens. */
export async function withHeld(
  sql: Sql,
  claims: readonly Claim[],
  work: (jobs: JobRow[], collection: CollectionRow) => Promise<unknown>,
): Promise<string[]> {
  const keyOf = ({ collection }: Claim): string => JSON.stringify([collection.base, collection.tenant]);
  const held: JobRow[] = [];
  // One order for all, or two replicas could each wait for the other's lock.
  for (const key of [...new Set(claims.map(keyOf))].sort()) {
    const own = claims.filter((claim) => keyOf(claim) === key);
    const collection = own[0] && (await lockCollection(sql, own[0].collection));
    if (!collection) continue;
    const tokens = new Set(own.map(({ token }) => token));
    const versions = [...tokens].map((token) => parseInt(token));
    const rows = await sql.query<JobRow>(`${selectJobs} WHERE version = ANY($1) ORDER BY version`, versions);
    const jobs = rows.filter((row) => tokens.has(tokenOf(row)));
    if (jobs.length > 0) await work(jobs, collection);
    held.push(...jobs);
  }
  return held.map(tokenOf);
}

export function renew(sql: Sql, claims: readonly Claim[], leaseMs: number): Promise<string[]> {
  const extend = 'UPDATE knowledge_jobs SET due_at = NOW_MS + $2 WHERE version = ANY($1)';
  return withHeld(sql, claims, (jobs) => sql.query(extend, versionsOf(jobs), Math.ceil(leaseMs)));
}

export async function release(sql: Sql, claims: readonly Claim[], delayMs: number): Promise<void> {
  const free =
    'UPDATE knowledge_jobs SET holder = NULL, takes = takes - 1, due_at = NOW_MS + $2 WHERE version = ANY($1)';
  await withHeld(sql, claims, async (jobs) => {
    await sql.query(free, versionsOf(jobs), Math.ceil(delayMs));
    await setStatus(sql, versionsOf(jobs), 'queued');
  });
}

export async function fail(sql: Sql, claim: Claim, error: string): Promise<void> {
  await withHeld(sql, [claim], async (jobs) => {
    for (const job of jobs) await failJob(sql, job, error);
  });
}

export async function failJob(sql: Sql, { version }: JobRow, error: string): Promise<void> {
  const [document] = await sql.query<DocumentRow>(
    `UPDATE knowledge_documents SET status = 'failed', error = $2, job = NULL, updated_at = $3 WHERE job = $1 RETURNING version`,
    version,
    storable(error),
    Date.now(),
  );
  // A document that was never published keeps its tags, so that a filter still lists and erases it.
  await deleteFrom(sql, document?.version === version ? [...jobTables, 'knowledge_chunks'] : versionTables, [version]);
}

export const versionsOf = (rows: readonly { version: number }[]): number[] => rows.map(({ version }) => version);

async function setStatus(sql: Sql, jobs: number[], status: DocumentRow['status']): Promise<void> {
  await sql.query('UPDATE knowledge_documents SET status = $2 WHERE job = ANY($1)', jobs, status);
}

export async function reembed(sql: Sql, name: Collection, model: string): Promise<number> {
  const collection = await lockCollection(sql, name);
  if (!collection) return 0;
  const { id } = collection;
  if (collection.model !== model) {
    await sql.query('UPDATE knowledge_collections SET model = $2, dimensions = NULL WHERE id = $1', id, model);
    const published = 'SELECT version FROM knowledge_documents WHERE collection = $1';
    await sql.query(`UPDATE knowledge_chunks SET vector = NULL, sketch = NULL WHERE version IN (${published})`, id);
    await dropSketches(sql, collection);
    // Jobs under way start again, since what they staged is of the other model.
    await sql.query(
      'DELETE FROM knowledge_chunks WHERE version IN (SELECT version FROM knowledge_jobs WHERE collection = $1)',
      id,
    );
    await sql.query('UPDATE knowledge_jobs SET holder = NULL, takes = 0, due_at = 0 WHERE collection = $1', id);
  }
  const lacking = `SELECT * FROM knowledge_documents d WHERE collection = $1 AND id > $2 AND job IS NULL
    AND EXISTS (SELECT 1 FROM knowledge_chunks c WHERE c.version = d.version AND sketch IS NULL) ORDER BY id LIMIT 1000`;
  let count = 0;
  for (
    let rows: DocumentRow[] = [];
    (rows = await sql.query<DocumentRow>(lacking, id, rows.at(-1)?.id ?? '')).length > 0;
  ) {
    const submissions = rows.map(({ id, hash, details }) => ({ id, hash, details: detailsOf(details) }));
    count += (await submit(sql, collection, submissions)).length;
  }
  return count;
}
