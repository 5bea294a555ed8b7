import { stringifyJson } from '../../core/json.js';
import { checkEmbedding, type CollectionRow } from './collections.js';
import { type Sql, storable } from './database.js';
import { deleteFrom, detailsOf, type DocumentRow, jobTables, versionTables } from './documents.js';
import type { Claim, Staging } from './index.js';
import { failJob, type JobRow, tokenOf, versionsOf, withHeld } from './queue.js';
import { addSegment, type Entry, removeVersions } from './segments.js';
import { sketch, unitVector } from './sketches.js';

// What goes into one new segment, at most.
const chunksAtOnce = 1024;
const charactersAtOnce = 500_000;

export function stage(sql: Sql, batches: readonly Staging[], model = ''): Promise<string[]> {
  const claims = batches.map(({ job }) => job);
  return withHeld(sql, claims, async (jobs, collection) => {
    const held = new Map(jobs.map((job) => [tokenOf(job), job]));
    const rows = [];
    for (const { job: claim, from, chunks, report } of batches) {
      const job = held.get(claim.token);
      if (!job) continue;
      const { version, staged } = job;
      if (from > staged) throw new RangeError(`Chunks were staged from ${from}, after only ${staged}.`);
      if (from < staged)
        await sql.query('DELETE FROM knowledge_chunks WHERE version = $1 AND position >= $2', version, from);
      const details = report === undefined ? job.details : stringifyJson({ ...detailsOf(job.details), report });
      held.set(claim.token, { ...job, details, staged: from + chunks.length });
      for (const [offset, { text, page, image, vector: values }] of chunks.entries()) {
        const vector = values ? unitVector(values) : null;
        if (vector) collection = await recordEmbedding(sql, collection, model, vector.length);
        rows.push({
          version,
          position: from + offset,
          page: page ?? null,
          text: storable(text),
          vector,
          sketch: vector && sketch(vector),
          image: image?.bytes ?? null,
          image_type: image?.mediaType ?? null,
        });
      }
    }
    await sql.insert('knowledge_chunks', rows);
    // Two statements, where an update would take one for each job.
    await deleteFrom(sql, ['knowledge_jobs'], versionsOf(jobs));
    await sql.insert(
      'knowledge_jobs',
      [...held.values()].map(({ version, document, details, size, holder, due_at, takes }) => {
        return { version, collection: collection.id, document, details, size, holder, due_at, takes };
      }),
    );
  });
}

async function recordEmbedding(
  sql: Sql,
  row: CollectionRow,
  model: string,
  dimensions: number,
): Promise<CollectionRow> {
  checkEmbedding(row, model, dimensions);
  if (row.dimensions !== null) return row;
  await sql.query(
    'UPDATE knowledge_collections SET model = $2, dimensions = $3 WHERE id = $1',
    row.id,
    model,
    dimensions,
  );
  return { ...row, model, dimensions };
}

export function publish(sql: Sql, claims: readonly Claim[]): Promise<string[]> {
  return withHeld(sql, claims, async (held, collection) => {
    for (const job of held) if (job.staged === 0) await failJob(sql, job, 'The document has no text.');
    const jobs = held.filter(({ staged }) => staged > 0);
    const earlier = await sql.query<DocumentRow>(
      'DELETE FROM knowledge_documents WHERE job = ANY($1) RETURNING *',
      versionsOf(jobs),
    );
    const replaced = versionsOf(earlier.filter(({ chunks }) => chunks > 0));
    if (replaced.length > 0) await removeVersions(sql, collection, replaced, false);
    await deleteFrom(sql, versionTables, replaced);
    await deleteFrom(sql, jobTables, versionsOf(jobs));

    const byVersion = new Map(jobs.map((job) => [job.version, job]));
    const rows = earlier.flatMap((row): DocumentRow[] => {
      const job = byVersion.get(row.job ?? 0);
      if (!job) return [];
      const { version, details, staged: chunks } = job;
      return [{ ...row, version, chunks, details, job: null, status: 'ready', updated_at: Date.now() }];
    });
    await sql.insert('knowledge_documents', rows);
    await addSegments(sql, collection, jobs);
  });
}

async function addSegments(sql: Sql, collection: CollectionRow, jobs: JobRow[]): Promise<void> {
  const titles = new Map(jobs.map(({ version, details }) => [version, detailsOf(details).title]));
  const entries: Entry[] = [];
  let characters = 0;
  for await (const page of stagedChunks(sql, jobs)) {
    for (const entry of page) {
      // A title counts as part of every chunk of its document.
      const text = `${titles.get(entry.version) ?? ''}\n${entry.text}`;
      characters += text.length;
      if (entries.push({ ...entry, text }) < chunksAtOnce && characters < charactersAtOnce) continue;
      await addSegment(sql, collection, entries.splice(0));
      characters = 0;
    }
  }
  if (entries.length > 0) await addSegment(sql, collection, entries);
}

/** A page at a time: many small documents together, a large one in parts. */
async function* stagedChunks(sql: Sql, jobs: JobRow[]): AsyncGenerator<Entry[]> {
  const select = `SELECT id, version, text, sketch FROM knowledge_chunks
    WHERE version = ANY($1) AND position >= $2 AND position < $3`;
  for (let at = 0; at < jobs.length;) {
    const versions = [];
    let count = 0;
    for (let job; (job = jobs[at]) && (count === 0 || count + job.staged <= chunksAtOnce); at++) {
      versions.push(job.version);
      count += job.staged;
    }
    for (let from = 0; from < count; from += chunksAtOnce)
      yield sql.query<Entry>(select, versions, from, from + chunksAtOnce);
  }
}
