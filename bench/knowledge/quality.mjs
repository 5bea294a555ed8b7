// nDCG@10 with linear gains, on files laid out as CapRetrieval's. Queries with no positive are left out.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../processes.mjs';
import { startServer, withIndex } from './rig.mjs';

/** A slow model must embed them before fetch gives up, after five minutes. */
const atOnce = 200;

const gain = (grades) => grades.slice(0, 10).reduce((sum, grade, rank) => sum + grade / Math.log2(rank + 2), 0);

async function ndcg(base, queries) {
  let sum = 0;
  for (const { query, positives } of queries) {
    const grades = new Map(positives.map(({ id, score }) => [id, score]));
    const found = new Set((await base.search(query)).map((passage) => passage.document_id));
    sum +=
      gain([...found].map((id) => grades.get(id) ?? 0)) / gain([...grades.values()].sort((one, other) => other - one));
  }
  return ((100 * sum) / queries.length).toFixed(2);
}

export async function measureQuality({ folder, indexes, python, model, cache }) {
  const read = (name) =>
    readFileSync(join(folder, name), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  const documents = read('candidates.jsonl').map(({ id, title, text }) => ({ id, title, text }));
  const queries = read('queries.jsonl').filter(({ positives }) => positives.length > 0);
  const port = python && (await freePort());
  const embedder =
    python && (await startServer([python, join(import.meta.dirname, 'embedding-server.py'), model, port, cache], port));

  const rows = [];
  for (const index of indexes) {
    for (const embeddingPort of python ? [undefined, port] : [undefined]) {
      const measure = async (base) => {
        for (let at = 0; at < documents.length; at += atOnce) await base.add(documents.slice(at, at + atOnce));
        return ndcg(base, queries);
      };
      const score = await withIndex(index, (withGateway) => withGateway(embeddingPort, measure));
      rows.push({ Index: index, Model: embeddingPort ? model : 'none', Queries: queries.length, 'nDCG@10': score });
      console.error(rows.at(-1));
    }
  }
  await embedder?.stop();
  return rows;
}
