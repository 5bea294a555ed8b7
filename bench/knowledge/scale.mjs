// Ingests documents of one chunk each, then searches them one request at a time. The embedding model is a stand-in.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { passage, question, randomFrom, vectorOf } from './corpus.mjs';
import { withIndex } from './rig.mjs';

const documentsPerRequest = 1000;
const warmUpSearches = 20;

async function embed(request, response) {
  const { input } = await json(request);
  const data = [input].flat().map((text, index) => ({ index, embedding: vectorOf(text) }));
  response.setHeader('content-type', 'application/json').end(JSON.stringify({ data }));
}

async function ingest(base, language, chunks) {
  const next = randomFrom(2);
  const marks = [];
  let [added, milliseconds] = [0, 0];
  for (const goal of [Math.round(chunks / 10), chunks]) {
    while (added < goal) {
      const documents = Array.from({ length: Math.min(documentsPerRequest, goal - added) }, () => {
        return { id: `${added++}`, text: passage(language, next), metadata: { shelf: added % 10 } };
      });
      const start = performance.now();
      await base.add(documents);
      milliseconds += performance.now() - start;
    }
    marks.push({ seconds: (milliseconds / 1000).toFixed(1), megabytes: base.peakMb() });
  }
  return {
    Chunks: await base.chunks(),
    'Ingest s, a tenth / all': marks.map(({ seconds }) => seconds).join(' / '),
    'Peak MB, a tenth / all': marks.map(({ megabytes }) => megabytes).join(' / '),
  };
}

async function latency(base, language, searches, seed, more) {
  const next = randomFrom(seed);
  const times = [];
  for (let count = 0; count < warmUpSearches + searches; count++) {
    const start = performance.now();
    await base.search(question(language, next), more);
    if (count >= warmUpSearches) times.push(performance.now() - start);
  }
  times.sort((one, other) => one - other);
  return [0.5, 0.95].map((share) => times[Math.ceil(share * searches) - 1].toFixed(1)).join(' / ');
}

export async function measureScale({ indexes, languages, chunks, searches }) {
  const embedder = createServer(embed).listen(0, '127.0.0.1');
  await once(embedder, 'listening');
  const rows = [];
  for (const index of indexes) {
    for (const language of languages) {
      const row = { Index: index, Language: language };
      await withIndex(index, async (withGateway) => {
        await withGateway(embedder.address().port, async (base) => {
          Object.assign(row, await ingest(base, language, chunks));
          row['Hybrid ms, p50 / p95'] = await latency(base, language, searches, 3);
          row['Hybrid, filtered to a tenth'] = await latency(base, language, searches, 4, { filter: { shelf: 3 } });
        });
        await withGateway(undefined, async (base) => (row.Keyword = await latency(base, language, searches, 3)));
      });
      console.error(row);
      rows.push(row);
    }
  }
  embedder.close();
  return rows;
}
